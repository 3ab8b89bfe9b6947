package broker

import (
	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// ending is how a side is ended.
type ending struct {
	how events.Closing
	// fault is what the peer is told, in place of a plain end.
	fault *messages.DialogError
	// cause and reason are for its unread messages. Without a cause they are discarded.
	cause  messages.DeadCause
	reason string
}

func (c *commit) end(op *messages.Op) *messages.Error {
	if handle, _ := c.handle(op.Handle); c.ended[handle] && c.findHandle(c.queue, handle) == nil {
		return nil
	}
	s, refusal := c.claimEndpoint(op.Handle)
	if refusal != nil {
		return refusal
	}
	c.ended = with(c.ended, s.HandleName(), true)
	end := ending{fault: op.Error, cause: messages.DeadUnread, reason: "its dialog was ended before it was read"}
	switch {
	case op.Cleanup:
		end.how = events.Closing_CLOSING_CLEANED_UP
	case op.Error != nil:
		end.how = events.Closing_CLOSING_ENDED_WITH_ERROR
		if s.OneWay {
			end.cause, end.reason = messages.DeadRejected, messages.RejectedReason(op.Error)
		}
	}
	if op.Discard {
		end.cause = ""
	}
	c.endSide(s, end)
	if consumed := c.posts[s.Side()]; consumed != nil && end.cause == messages.DeadRejected {
		c.bury(c.deathAt(s, end.cause, end.reason), consumed)
	}
	return nil
}

// endSide removes an endpoint and tells its peer, if there is one.
func (b *Broker) endSide(s *side, end ending) {
	closed := &group.Close{Endpoint: s.Side(), How: end.how}
	b.tell(s.group, closed)
	if end.cause != "" {
		b.buryHand(s, end.cause, end.reason)
	}
	peer := b.side(s.Side().Peer())
	if peer == nil || end.how == events.Closing_CLOSING_CLEANED_UP {
		return
	}
	halt := &group.Halt{Endpoint: peer.Side(), Seq: &closed.Sent}
	if end.fault != nil {
		if halt.Error = errorBody(end.fault); end.fault.Code < 0 {
			halt.Seq = nil
		}
	}
	b.tell(peer.group, halt)
}

// fault gives an error to each side of a dialog that exists and has not had one, initiator first.
func (b *Broker) fault(id events.EndpointID, fault *messages.DialogError) {
	body, initiator := errorBody(fault), events.InitiatorOf(id.Dialog())
	for _, id := range [...]events.EndpointID{initiator, initiator.Peer()} {
		if s := b.side(id); s != nil {
			b.tell(s.group, &group.Halt{Endpoint: id, Error: body})
		}
	}
}

func (b *Broker) expireDialog(id events.EndpointID) {
	b.fault(id, &messages.DialogError{Code: messages.ErrorLifetime, Description: "the dialog's lifetime has run out"})
}

func errorBody(fault *messages.DialogError) []byte {
	body, err := messages.Encode(fault)
	if err != nil {
		panic(err)
	}
	return body
}
