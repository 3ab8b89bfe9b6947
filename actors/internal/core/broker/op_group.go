package broker

import (
	"cmp"
	"time"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (c *commit) setState(op *messages.Op) *messages.Error {
	name, refusal := c.claimGroup(op.Group)
	if refusal != nil {
		return refusal
	}
	set := reuse(&c.reused.setState, group.SetState{Value: op.Value, IfVersion: op.IfVersion})
	if op.TTL != 0 && op.TTL != messages.Never {
		set.ExpiresAt = c.clock.Later(c.now, op.TTL)
	}
	if string(op.Value) == "null" {
		set.Value = nil
	}
	c.askGroup(name, set)
	return set.Refusal
}

// due returns when a timer or post is due, given one of a moment and a delay. The past counts as now.
func (b *Broker) due(at *time.Time, delay messages.Duration) (group.Due, *messages.Error) {
	if at != nil {
		delay = messages.Duration(at.Sub(b.Now()))
	}
	if delay > messages.MaxDuration {
		return group.Due{}, messages.BadRequest.Errorf("at is more than %s from now", messages.MaxDuration)
	}
	return group.Due{At: b.clock.Later(b.now, max(0, delay)), IsMoment: at != nil && delay > 0}, nil
}

func (c *commit) timer(op *messages.Op) (refusal *messages.Error) {
	set := &group.SetTimer{Lane: group.Lane{Timer: op.Name}}
	if !op.Cancel {
		set.Due, refusal = c.due(op.At, *cmp.Or(op.After, new(messages.Duration)))
		set.Due.Trace = c.traceOf(op)
	}
	if refusal != nil {
		return refusal
	}
	var endpoint group.EndpointInfo
	if op.Name != "" {
		endpoint.Group, refusal = c.claimGroup(op.Group)
	} else {
		endpoint, refusal = c.claimEndpoint(op.Handle)
	}
	if refusal != nil {
		return refusal
	}
	set.Lane.Endpoint = endpoint.ID()
	c.askGroup(endpoint.Group, set)
	return set.Refusal
}

func (c *commit) move(op *messages.Op) *messages.Error {
	endpoint, refusal := c.claimEndpoint(op.Handle)
	if refusal != nil {
		return refusal
	}
	to, refusal := c.claimGroup(op.Group)
	if refusal == nil && to != endpoint.Group {
		c.askGroup(endpoint.Group, &group.Leave{Endpoint: endpoint.ID()})
		c.askGroup(to, &group.Join{Endpoint: endpoint.ID()})
	}
	return refusal
}

func (c *commit) end(op *messages.Op) *messages.Error {
	if handle, _ := c.handle(op.Handle); c.ended[handle] {
		if _, begunAgain := c.groups.FindHandle(c.service, handle); !begunAgain {
			return nil
		}
	}
	endpoint, refusal := c.claimEndpoint(op.Handle)
	if refusal != nil {
		return refusal
	}
	c.ended = with(c.ended, endpoint.HandleName(), true)
	end := &group.End{Endpoint: endpoint.ID(), Op: op, Trace: c.traceOf(op)}
	if endpoint.OneWay && op.Error != nil {
		end.Consumed = c.consumedPost(endpoint.ID())
	}
	c.askAndTransmit(endpoint.Group, end)
	return nil
}

// consumedPost returns the message that the commit has consumed from a one-way endpoint, or nil.
func (c *commit) consumedPost(id events.EndpointID) *content.Message {
	if c.postAt == nil {
		for _, post := range c.posts {
			c.postAt = with(c.postAt, post.Endpoint, post.Message)
		}
	}
	return c.postAt[id]
}
