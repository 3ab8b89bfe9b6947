package display

import (
	"fmt"

	"github.com/parley/parley/messages"
)

// Delivery shows a group's state, messages and endpoints.
func Delivery(delivery *messages.Delivery) []string {
	var lines Record
	if stateful := delivery.Version != 0 && len(delivery.State) > 0; stateful || len(delivery.Messages) == 0 {
		lines.Add("group", delivery.Group)
		if stateful {
			lines.Add("state", string(delivery.State))
		}
		lines = append(lines, "")
	}
	for _, message := range delivery.Messages {
		lines.Add("type", message.Type)
		lines.Add("from", message.From)
		lines.Add("group", delivery.Group)
		if !message.OneWay {
			lines.Add("handle", message.Handle)
		}
		lines.Add("subject", message.Subject)
		lines.Add("label", message.Label)
		lines.Add("timer", message.Name)
		lines.Add("id", message.ID)
		lines.Add("sent", Moment(message.SentAt))
		if message.Attempt > 1 {
			failure, _ := messages.SplitReason(message.LastFailure)
			lines.Add("attempt", fmt.Sprintf("%d, after %q", message.Attempt, failure))
		}
		lines.AddContent(message.Headers, message.Body)
		lines = append(lines, "")
	}
	header := []string{"HANDLE", "DIALOG", "ROLE", "PEER", "STATUS", "LABEL"}
	lines = append(lines, TableOf(delivery.Endpoints, header, func(side *messages.Endpoint) []string {
		return []string{side.Handle, side.Dialog, string(side.Role), side.Peer, string(side.Status), side.Label}
	})...)
	if delivery.MoreEndpoints {
		lines = append(lines, "There are more; parley dialogs lists them all.")
	}
	return lines
}

// Attempts leads up to the reason of a group that has failed.
func Attempts(group *messages.Group) string {
	if group.Attempts == 0 {
		return ""
	}
	attempts := Counted(group.Attempts, "attempt") + ": "
	if group.Status == messages.GroupRetrying {
		return fmt.Sprintf("again at %s, after %s", Moment(group.RetryAt), attempts)
	}
	return attempts
}

// HasFailed also holds for a group that the broker has parked by itself, which counts no attempt.
func HasFailed(group *messages.Group) bool {
	return group.Attempts > 0 || group.Status == messages.GroupParked
}

// StateOrNull has no line breaks, which a state may have been stored with.
func StateOrNull(group *messages.GroupState) messages.JSON {
	if group.Version == 0 {
		return messages.JSON("null")
	}
	state := group.State.Clone()
	_ = state.Compact() // The broker has checked it.
	return state
}
