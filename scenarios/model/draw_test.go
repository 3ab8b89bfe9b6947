package model

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/parley/parley/messages"
)

func pick[T any](g *game, items ...T) T { return rapid.SampledFrom(items).Draw(g.t, "") }

func (g *game) oneIn(n int) bool { return rapid.IntRange(1, n).Draw(g.t, "") == n }

// span returns a duration whose deadline ties with no other, since the protocol leaves ties open.
func (g *game) span(seconds ...int) *messages.Duration {
	g.drawn++
	whole := time.Duration(pick(g, seconds...)) * time.Second
	return new(messages.Duration(whole + time.Duration(g.drawn)*time.Microsecond))
}

// handle is mostly a live one of the service, and else any that was ever given out.
func (g *game) handle(service string) string {
	if live := filter(g.lanesOf(service), func(l lane) bool { return l.timer == "" }); len(live) > 0 && !g.oneIn(20) {
		return pick(g, live...).handle
	}
	return fmt.Sprint(pick(g, "~i", "~t"), rapid.IntRange(1, g.dialogs+1).Draw(g.t, ""))
}

func (g *game) groupName(service string) string {
	names := []string{"x", "y"}
	for _, existing := range g.groupsOf(service) {
		names = append(names, existing.name)
	}
	return pick(g, names...)
}

// token is mostly the latest of an open transaction, and else an earlier or a spent one.
func (g *game) token() place {
	if len(g.tokens) == 0 || len(g.transactions) == 0 && !g.oneIn(10) {
		g.t.Skip("no transaction")
	}
	if len(g.transactions) == 0 || g.oneIn(20) {
		return pick(g, g.tokens...)
	}
	t := pick(g, g.transactions...)
	return place{t.groups[0].service, pick(g, t.tokens[len(t.tokens)-1], pick(g, t.tokens...))}
}

func (g *game) drawReceive(service string) *messages.Receive {
	r := &messages.Receive{Max: new(pick(g, 1, 3, 100, 0)), LockFor: *g.span(20, 2), OneIfRated: g.oneIn(3)}
	switch pick(g, "any", "several", "any", "group", "handle") {
	case "several":
		r.Groups = 3
	case "group":
		r.Group = g.groupName(service)
	case "handle":
		r.Handle = g.handle(service)
	}
	return r
}

func (g *game) drawOps(service, token string, least int) (ops []messages.Op) {
	for range rapid.IntRange(least, 3).Draw(g.t, "ops") {
		op := g.drawOp(service, token)
		if g.firesAtOnce(op) && slices.ContainsFunc(ops, g.firesAtOnce) {
			continue // The two would tie.
		}
		ops = append(ops, op)
		if op.Kind == messages.OpBegin && !g.oneIn(5) {
			for range pick(g, 1, 2, 3) {
				ops = append(ops, g.withContent(messages.Op{Kind: messages.OpSend, Handle: g.lastBegun(ops)}))
			}
		}
	}
	return ops
}

func (g *game) lastBegun(ops []messages.Op) string {
	dialog := g.dialogs
	for _, op := range filter(ops, func(op messages.Op) bool { return op.To != "" }) {
		dialog += len(receivers(op.To))
	}
	return fmt.Sprint("~i", dialog)
}

func (g *game) withContent(op messages.Op) messages.Op {
	g.drawn++
	op.Type = fmt.Sprint("m", g.drawn)
	op.Text = &op.Type
	op.Headers = g.drawHeaders()
	op.BestEffort = op.Kind == messages.OpSend && g.oneIn(4)
	return g.withTrace(op)
}

func (g *game) drawOp(service, token string) messages.Op {
	handle, group := g.handle(service), g.groupName(service)
	if t := g.transaction(token); t != nil && !g.oneIn(3) {
		// As a handler does, work on what was received.
		group = ""
		if len(t.shown[token]) > 0 {
			if received := g.lanes[g.find(pick(g, t.shown[token]...)).lane].handle; received != "" {
				handle = received
			}
		}
	}
	if len(g.states) > 0 && g.oneIn(8) {
		return g.drawRecordsOp(group)
	}
	kind := pick(g,
		messages.OpBegin, messages.OpSend, messages.OpPost, messages.OpTimer, messages.OpEnd, messages.OpMove,
		messages.OpSend, messages.OpSetState, messages.OpState, messages.OpEnd, messages.OpSetState, messages.OpPost)
	op := messages.Op{Kind: kind}
	switch op.Kind {
	case messages.OpBegin:
		op.Strict = g.oneIn(5)
		if g.oneIn(3) {
			op.Lifetime = g.span(3, 15)
		}
		op.Group = pick(g, group, "")
		if g.oneIn(6) {
			op.Group, op.Related = "", handle
		}
		return g.withTarget(op)
	case messages.OpPost:
		if g.oneIn(3) {
			op.At, op.Delay = g.drawTime()
		}
		op = g.withTarget(op)
		if g.oneIn(5) {
			op.To = topic
		}
		return g.withContent(op)
	case messages.OpSend:
		op.Handle = handle
		if g.oneIn(4) {
			op.Handle, op.Handles = "", []string{handle, g.handle(service)}
		}
		return g.withContent(op)
	case messages.OpEnd:
		op.Handle = handle
		return g.withTrace(g.drawEnding(op))
	case messages.OpTimer:
		op.Handle = handle
		if g.oneIn(3) {
			op.Handle, op.Name, op.Group = "", pick(g, "t", "u"), group
		}
		op.Cancel = g.oneIn(5)
		if !op.Cancel {
			at, after := g.drawTime()
			op.At = at
			if at == nil {
				op.After = &after
			}
		}
		return g.withTrace(op)
	case messages.OpMove:
		op.Handle, op.Group = handle, group
	case messages.OpSetState:
		op.Group = group
		op.Value = g.drawState()
		if string(op.Value) != "null" && g.oneIn(3) {
			op.TTL = *g.span(2, 40)
		}
		if g.oneIn(4) {
			op.IfVersion = new(pick(g, g.states[place{service, group}].version, 0, 1))
		}
	case messages.OpState:
		op.Command, op.Key = messages.TryRemove, pick(g, "k", "l")
		if !g.oneIn(4) {
			op.Command, op.TTL = messages.Increment, *g.span(60)
		}
	}
	return op
}

// drawTime returns either a moment or a delay. Some have passed.
func (g *game) drawTime() (*time.Time, messages.Duration) {
	delay := *g.span(1, 0, 5, -3)
	if g.oneIn(2) {
		return new(start.Add(g.now + time.Duration(delay))), 0
	}
	return nil, delay
}

func (w *world) firesAtOnce(op messages.Op) bool {
	return op.Kind == messages.OpTimer && w.due(op.At, op.After) == w.now
}

func (g *game) drawEnding(op messages.Op) messages.Op {
	op.Discard = g.oneIn(4)
	op.Cleanup = g.oneIn(5)
	if !op.Cleanup && g.oneIn(2) {
		op.Error = &messages.DialogError{Code: 7, Description: "no"}
	}
	return op
}

func (g *game) withTarget(op messages.Op) messages.Op {
	op.To, op.ToGroup = pick(g, services...), pick(g, "x", "", "y")
	if g.oneIn(20) {
		op.To = nowhere
	}
	return op
}

func (g *game) drawFilter() messages.GroupFilter {
	service := pick(g, services...)
	groups := g.groupsOf(service)
	if len(groups) == 0 || g.oneIn(3) {
		return messages.GroupFilter{Service: service, All: true}
	}
	return messages.GroupFilter{Service: service, Group: pick(g, groups...).name}
}
