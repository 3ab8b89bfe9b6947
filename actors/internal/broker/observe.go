package broker

import "github.com/parley/parley/messages"

// Status answers a query for a caller in this process.
func (b *Broker) Status(query messages.StatusQuery) (*messages.Status, *messages.Error) {
	return b.status(&query)
}

// BatchReplies returns the replies that a message holds, if it answers a batch.
func (out *Outgoing) BatchReplies() []messages.Reply {
	if batch, ok := out.Payload.(apiPayload[messages.BatchReply]); ok {
		return batch.value.Replies
	}
	return nil
}
