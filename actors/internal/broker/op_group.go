package broker

import (
	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/messages"
)

func (c *commit) setState(op *messages.Op) *messages.Error {
	ref, refusal := c.claimGroup(op.Group)
	if refusal != nil {
		return refusal
	}
	set := reuse(&c.usual.setState, group.SetState{Value: op.Value})
	if string(op.Value) == "null" {
		set.Value = nil
	}
	c.tell(ref, set)
	return nil
}

func (c *commit) timer(op *messages.Op) *messages.Error {
	set := &group.SetTimer{Lane: group.Lane{Timer: op.Name}}
	if op.After != nil {
		set.DueAt = c.now + int64(*op.After)
	}
	if op.Name != "" {
		ref, refusal := c.claimGroup(op.Group)
		if refusal == nil {
			c.tell(ref, set)
		}
		return refusal
	}
	s, refusal := c.claimEndpoint(op.Handle)
	switch {
	case refusal != nil:
		return refusal
	case s.OneWay && op.Cancel:
		return nil
	case s.OneWay:
		return messages.DialogClosed.Errorf("handle %s is that of a post, which closes when it is consumed; set a timer with a name on its group", messages.Quote(s.HandleName()))
	}
	set.Lane.Endpoint = s.Side()
	c.tell(s.group, set)
	return nil
}

func (c *commit) move(op *messages.Op) *messages.Error {
	s, refusal := c.claimEndpoint(op.Handle)
	if refusal != nil {
		return refusal
	}
	to, refusal := c.claimGroup(op.Group)
	if refusal == nil && to != s.group {
		c.tell(s.group, &group.Leave{Endpoint: s.Side()})
		c.tell(to, group.Join{})
	}
	return refusal
}
