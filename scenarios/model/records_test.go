package model

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/rig"
)

// records are part of a state, and never change. Nil stands for none.
type records struct {
	kept []messages.Record
	next uint64
}

func (r *records) orNone() records {
	if r == nil {
		return records{}
	}
	return *r
}

func (c *commit) changeRecords(g place, op messages.Op) messages.Code {
	s, hasState := c.states[g]
	changed := s.records.orNone()
	changed.kept = slices.Clone(changed.kept)
	switch {
	case !hasState && op.Kind == messages.OpAppend:
		return messages.NotFound
	case !hasState:
		return ""
	case op.Kind == messages.OpAppend:
		record := messages.Record{Number: changed.next, At: start.Add(c.now), Value: op.Value}
		changed.kept = append(changed.kept, record)
		changed.next++
	default:
		changed.kept = slices.DeleteFunc(changed.kept, func(r messages.Record) bool {
			return r.Number >= op.From && (op.Before == nil || r.Number < *op.Before)
		})
	}
	s.records = &changed
	c.states[g] = s
	return ""
}

func (g *game) drawRecordsOp(group string) messages.Op {
	if g.oneIn(4) {
		from := pick[uint64](g, 0, 1, 2)
		before := pick(g, nil, new(from+1), &from)
		return messages.Op{Kind: messages.OpDropRecords, Group: group, From: from, Before: before}
	}
	op := messages.Op{Kind: messages.OpAppend, Group: group}
	op.Value = messages.JSON(strconv.Itoa(g.drawn))
	return op
}

func (g *game) readRecords(group place) {
	query := messages.ReadRecords{Group: group.name}
	query.Limit = pick(g, 0, 1, 2)
	got := []messages.Record{}
	for more := true; more; more = query.After != "" {
		page, refusal := rig.Read[messages.Records](g.rig, messages.VerbRecords, group.service, query)
		g.same("refusal", code(refusal), "")
		got = append(got, page.Records...)
		query.After = page.Next
	}
	g.same(fmt.Sprint("records of ", group), got, append([]messages.Record{}, g.states[group].records.orNone().kept...))
}
