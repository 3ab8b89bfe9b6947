package worker

import (
	"context"

	"github.com/parley/parley/messages"
)

// passage is the way of one run of a handler through the gate of a hot key.
type passage struct {
	// gate is the one that the run holds, if any. It holds one at most, so none can wait for another in a circle.
	gate *gate
	// over keeps a turn that was wrongly kept from taking a gate that nobody would leave.
	over bool
	// readsStored keeps it from building on writes that are not committed yet.
	readsStored bool
	// follows is the chain on whose writes it has built, if any, and misled tells that one of those has failed.
	follows *chain
	misled  bool
}

func (r *reader) read(ctx context.Context, key keyID, valueOnly bool) (reading, error) {
	p := &r.passage
	if p.gate == nil && !p.over {
		var err error
		p.gate, err = r.gates.enter(ctx, key)
		if err != nil {
			return reading{}, err
		}
	}
	if p.gate != nil && p.gate.last != nil {
		last := p.gate.last
		written, found := last.written[key]
		// Each chain begins with a read at the broker. That is the gap in which other processes get the key.
		if written.known && valueOnly && !p.readsStored && last.isOpen() {
			p.follows = last
			return reading{StateResult: messages.StateResult{Value: written.value}, tentative: true}, nil
		}
		if found {
			if err := last.finish(ctx); err != nil {
				return reading{}, err
			}
		}
	}
	command := messages.StateCommand{Command: messages.TryGetValue, Key: key.name, Global: key.global}
	stored, err := r.client.State(ctx, command)
	return reading{StateResult: stored}, err
}

// commitInChain commits a turn that holds a gate, and lets the next turn in before the broker has answered.
func (r *reader) commitInChain(tx *Tx, commit messages.Commit) (messages.Reply, error) {
	p := &r.passage
	c, place := p.gate.append(&commit)
	tx.noteWrites(c.written)
	if place == 0 {
		r.gates.liftUnlessWritten(p.gate, commit.Ops)
	}
	p.gate.leave()
	if place == 0 {
		c.send(r.calling, r.client)
	}
	<-c.answered
	if p.follows == c {
		p.misled = c.failedBefore(place)
	} else if p.follows != nil {
		p.misled = p.follows.failed()
	}
	return c.replies[place], c.errors[place]
}

// leaveGate is for a turn that commits nothing.
func (r *reader) leaveGate(tx *Tx) {
	p := &r.passage
	if p.gate == nil {
		return
	}
	if p.follows == nil {
		r.gates.liftUnlessWritten(p.gate, tx.ops())
	}
	p.gate.leave()
}
