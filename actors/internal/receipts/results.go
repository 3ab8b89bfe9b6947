package receipts

import (
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// emptyResult stands for all those of operations that return nothing.
var emptyResult = &events.Result{}

// StoreResults returns the stored form of results, and appends their values.
func StoreResults(results []messages.Result, values *[][]byte) []*events.Result {
	if len(results) == 0 {
		return nil
	}
	stored := make([]*events.Result, len(results))
	for i := range results {
		result := &results[i]
		isSend := result.Seq != nil || result.Delivered != nil || result.Sends != nil
		if !isSend && result.StateResult == nil && result.Dialog == "" {
			stored[i] = emptyResult
			continue
		}
		stored[i] = &events.Result{
			Dialog: result.Dialog, Handle: result.Handle, Group: result.Group,
			Seq: result.Seq, Delivered: result.Delivered, Sends: StoreResults(result.Sends, values),
		}
		if state := result.StateResult; state != nil {
			stored[i].State = &events.StateResult{
				Reason: string(state.Reason), Failure: state.Message, Version: state.Version,
				ExpiresAt: events.Nanos(messages.TimeOrZero(state.ExpiresAt)),
			}
			if state.Success {
				*values = append(*values, state.Value)
			}
		}
	}
	return stored
}

func recallResults(stored []*events.Result, values *[][]byte) []messages.Result {
	results := make([]messages.Result, len(stored))
	for i, result := range stored {
		results[i] = messages.Result{
			Dialog: result.Dialog, Handle: result.Handle, Group: result.Group, Seq: result.Seq, Delivered: result.Delivered,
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
