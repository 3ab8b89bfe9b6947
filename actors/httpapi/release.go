package httpapi

import (
	"github.com/parley/parley/messages"
)

// release frees the groups in a reply that has not reached its caller. If that fails, their locks lapse.
func (s *Server) release(through *link, q *request, reply []byte) {
	if q.area != areaAPI {
		return
	}
	decoded, refusal := messages.DecodeAPI(q.verb, q.Data)
	if refusal != nil {
		return
	}
	defer decoded.Recycle()
	replies := decodeReplies(q.verb, reply)
	for i := range min(len(replies), len(decoded.Requests)) {
		// Such a delivery only adds to a transaction that the caller still has.
		if receive := decoded.Requests[i].Receive; receive != nil && receive.Tx != "" {
			continue
		}
		for _, delivery := range replies[i].Deliveries {
			rollback, _ := messages.Encode(messages.Rollback{Tx: delivery.Tx, Release: true})
			_ = through.conn.Publish(s.subjects.API(messages.VerbRollback, q.name), rollback)
		}
	}
}

// decodeReplies returns as much as it can read.
func decodeReplies(verb messages.Verb, data []byte) []messages.Reply {
	if verb == messages.VerbBatch {
		var batch messages.BatchReply
		_ = messages.DecodeReply(data, &batch)
		return batch.Replies
	}
	var reply messages.Reply
	_ = messages.DecodeReply(data, &reply)
	return []messages.Reply{reply}
}
