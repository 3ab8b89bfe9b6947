package receipts

import (
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// emptyResult stands for all those of operations that return nothing.
var emptyResult = &events.Result{}

// AppendResults appends the stored form of results, and to values their values.
func AppendResults(
	stored []*events.Result, results []messages.Result, arena *change.Arena, values *[][]byte,
) []*events.Result {
	for i := range results {
		stored = append(stored, storeResult(&results[i], arena, values))
	}
	return stored
}

func storeResult(result *messages.Result, arena *change.Arena, values *[][]byte) *events.Result {
	if state := result.StateResult; state != nil {
		stored := arena.StateResult()
		stored.State.Reason = string(state.Reason)
		stored.State.Failure = state.Message
		stored.State.Version = state.Version
		stored.State.ExpiresAt = events.Nanos(messages.TimeOrZero(state.ExpiresAt))
		if state.Success {
			*values = append(*values, state.Value)
		}
		return stored
	}
	isSend := result.Seq != nil || result.Delivered != nil || result.Sends != nil
	if !isSend && result.Dialog == "" {
		return emptyResult
	}
	return &events.Result{
		Dialog: result.Dialog, Handle: result.Handle, Group: result.Group,
		Seq: result.Seq, Delivered: result.Delivered, Sends: AppendResults(nil, result.Sends, arena, values),
	}
}

func recallResults(stored []*events.Result, values *[][]byte) []messages.Result {
	results := make([]messages.Result, len(stored))
	for i, result := range stored {
		results[i] = messages.Result{
			Dialog: result.Dialog, Handle: result.Handle, Group: result.Group,
			Seq: result.Seq, Delivered: result.Delivered,
		}
		if len(result.Sends) > 0 {
			results[i].Sends = recallResults(result.Sends, values)
		}
		if state := result.State; state != nil {
			results[i].StateResult = &messages.StateResult{
				Success: state.Failure == "", Reason: messages.StateFailure(state.Reason), Message: state.Failure,
				Version: state.Version, ExpiresAt: messages.OptionalTime(events.Time(state.ExpiresAt)),
			}
			if state.Failure == "" {
				results[i].Value = (*values)[0]
				*values = (*values)[1:]
			}
		}
	}
	return results
}
