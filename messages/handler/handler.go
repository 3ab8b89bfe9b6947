// Package handler has what `parley work` and a handler say to each other, as lines of JSON or over HTTP.
// See docs/any-language.md.
package handler

import (
	"time"

	"github.com/parley/parley/messages"
)

// Turn gives a handler one message, with the state of its group.
type Turn struct {
	// Turn is its number, which the answer repeats.
	Turn    uint64 `json:"turn"`
	Service string `json:"service"`
	// Time is when the turn began; on a fork, by the fork's clock.
	Time  time.Time `json:"time"`
	Group string    `json:"group"`
	// State is the group's state, or null.
	State   messages.JSON     `json:"state"`
	Message *messages.Message `json:"message"`
	// Endpoints are the group's dialogs, with --endpoints.
	Endpoints     []messages.Endpoint `json:"endpoints,omitzero"`
	MoreEndpoints bool                `json:"more_endpoints,omitzero"`
	// Trace is the context under which the handler's own spans belong.
	Trace messages.Trace `json:"trace,omitzero"`
	// Shared has, over HTTP, the result of each command that this turn's answers have asked for so far.
	Shared []messages.StateResult `json:"shared,omitzero"`
}

// Answer has exactly one of Ops, Rollback and Shared.
type Answer struct {
	// Turn repeats the number, so that a stray line cannot be committed for the next message. Over HTTP it
	// may be left out.
	Turn uint64 `json:"turn,omitzero"`
	// Ops, which may be empty, are committed as the message is consumed.
	Ops      []messages.Op `json:"ops,omitzero"`
	Rollback *Rollback     `json:"rollback,omitzero"`
	// Shared runs a command of shared state, and the turn goes on.
	Shared *messages.StateCommand `json:"shared,omitzero"`
}

// Rollback fails a turn, so that its message comes again.
type Rollback struct {
	Reason string `json:"reason,omitzero"`
	// Delay replaces the service's retry delay.
	Delay *messages.Duration `json:"delay,omitzero"`
	// GiveUp applies the service's on_poison now.
	GiveUp bool `json:"give_up,omitzero"`
	// Release leaves the message to another worker, and counts no attempt.
	Release bool `json:"release,omitzero"`
}
