package events

import "github.com/parley/parley/messages"

// KeptMessage returns the id of the first message of a turn that has committed and consumed none, or else 0.
// Work that takes several commits keeps its message until the last.
func (e *Entry) KeptMessage() uint64 {
	if len(e.Cause.GetReceived()) == 0 || e.Cause.Verb != string(messages.VerbCommit) {
		return 0
	}
	for _, event := range e.Events {
		if event.GetMessageConsumed() != nil {
			return 0
		}
	}
	return e.Cause.Received[0]
}
