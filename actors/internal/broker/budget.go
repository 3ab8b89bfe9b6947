package broker

import (
	"github.com/parley/parley/messages"
)

// Pressure tells how short the broker is of memory or disk.
type Pressure int

const (
	// Roomy refuses nothing.
	Roomy Pressure = iota
	// Tight holds sources back, whose messages can wait in their streams.
	Tight
	// Short refuses new work, but lets workers answer the work that waits.
	Short
	// Exhausted lets through only what takes no more room.
	Exhausted
)

// SetDisk tells the broker how its disk stands.
func (b *Broker) SetDisk(pressure Pressure) { b.disk = pressure }

func (b *Broker) count(memory int, present bool) {
	if !present {
		memory = -memory
	}
	b.memory += memory
}

// room refuses what would take more room, if the pressure has reached this level.
func (b *Broker) room(level Pressure) *messages.Error {
	limit := b.config.MaxMemory
	if level == Exhausted {
		limit += limit / messages.MemoryGraceShare
	}
	switch {
	case b.disk >= level && b.config.Outside:
		return messages.Full.Errorf("the journal's NATS account is near its storage limit, so the broker takes no " +
			"new work; raise that limit. Receiving, ending and removing still work")
	case b.disk >= level:
		return messages.Full.Errorf("the broker's disk is nearly full, so it takes no new work; free some space. Receiving, ending and removing still work")
	case limit > 0 && b.memory >= limit:
		return messages.Full.Errorf("the broker holds all that --max-memory allows, so it takes no new work; let workers drain their queues, delete dead letters or keys, or raise the limit")
	}
	return nil
}

// afford refuses an operation that takes more room than there is.
func (c *commit) afford(op *messages.Op) *messages.Error {
	level := Short
	if c.view != nil && c.view.held > 0 && (c.request.Consume == nil || *c.request.Consume > 0) {
		level = Exhausted
	}
	switch {
	case op.Kind == messages.OpEnd, op.Kind == messages.OpMove, op.Cancel, op.Kind == messages.OpSetState && string(op.Value) == "null":
		return nil
	case op.Kind == messages.OpState:
		return c.affordState(&op.StateCommand, level)
	}
	return c.room(level)
}

func (b *Broker) affordState(command *messages.StateCommand, level Pressure) *messages.Error {
	if !command.Command.SetsTTL() || command.Command == messages.UpdateTTL {
		return nil
	}
	return b.room(level)
}

func (b *Broker) describeBudget(status *messages.Status, resources bool) {
	if refusal := b.room(Short); refusal != nil {
		status.Full = refusal.Message
	}
	if resources {
		status.Resources = &messages.Resources{Memory: uint64(b.memory), MaxMemory: uint64(b.config.MaxMemory), LostPosts: b.lostPosts}
	}
	if b.config.Describe != nil {
		b.config.Describe(status)
	}
}
