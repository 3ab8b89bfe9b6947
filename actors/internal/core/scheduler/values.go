package scheduler

import (
	"strings"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// A service whose limits go by a header has a line for each value of it. The first group of each line
// stands for it in the service's line of values, unless the value is at its limit. So a value with a million
// waiting groups is passed over at no cost.

// These start a value, and are the whole of one that has no text.
const (
	// exempt is the value of a message that only the limits of the whole service apply to.
	exempt     = ""
	noHeader   = "-"
	withHeader = "="
)

// valueOf returns the value of a message under a header, which is empty if the limits go by none.
func valueOf(m *content.Message, header string) string {
	if header == "" || !m.FromApplication() {
		return exempt
	}
	text, found := messages.Headers(m.Headers).Lookup(header)
	if !found {
		return noHeader
	}
	return withHeader + table.Shorten(text)
}

func describeValue(value, header string) string {
	switch value {
	case exempt:
		return ""
	case noHeader:
		return " for messages without " + header
	default:
		return " for " + header + " " + messages.Quote(strings.TrimPrefix(value, withHeader))
	}
}

// filedValue returns the value in whose line a group waits.
func (s *Scheduler) filedValue(name group.Name) string {
	if s.values.Len() == 0 || s.Service(name.Owner).byValue == 0 {
		return exempt
	}
	if value := s.values.Get(name); value != nil {
		return *value
	}
	return exempt
}

// presentValue returns the value in whose line it belongs.
func (s *Scheduler) presentValue(g *Standing) string {
	if g.waiting != ready || g.Holder != 0 {
		return exempt
	}
	limits := s.LimitsOf(g.Name.Owner)
	if limits == nil || limits.Header == "" {
		return exempt
	}
	return valueOf(s.groups.NextMessage(g.Name), limits.Header)
}

// fileInLine moves a group within the service's own line and those of its values.
func (s *Scheduler) fileInLine(row *Service, name group.Name, from, to *filing) {
	if from.value == to.value {
		s.moveInLine(row, name, from.value, from.inLine(name.Name), to.inLine(name.Name))
		return
	}
	s.moveInLine(row, name, from.value, from.inLine(name.Name), table.Spot{})
	s.moveInLine(row, name, to.value, table.Spot{}, to.inLine(name.Name))
	if to.value == exempt {
		s.values.Delete(name)
	} else {
		*s.values.Edit(name) = to.value
	}
}

func (s *Scheduler) moveInLine(row *Service, name group.Name, value string, from, to table.Spot) {
	if value == exempt {
		row.ready.Move(s.order, from, to, struct{}{})
		return
	}
	key := table.Name{Owner: name.Owner, Name: value}
	closed := s.isClosed(key)
	line := s.lines.Edit(key)
	s.offerLine(row, value, line, closed, -1)
	line.Move(s.order, from, to, struct{}{})
	s.offerLine(row, value, line, closed, 1)
	if line.Len() == 0 {
		s.lines.Delete(key)
	}
}

// offerLine adds a value's line to its service or, with a sign of -1, takes it out.
func (s *Scheduler) offerLine(row *Service, value string, line *table.Lines[struct{}], closed bool, sign int) {
	row.byValue += sign * line.Len()
	switch {
	case closed:
		row.atLimit += sign * line.Len()
	case sign > 0:
		row.values.Move(s.order, table.Spot{}, standIn(value, line), struct{}{})
	default:
		row.values.Move(s.order, standIn(value, line), table.Spot{}, struct{}{})
	}
}

// standIn returns the spot of a value among the others, which is that of its first group, or none.
func standIn(value string, line *table.Lines[struct{}]) table.Spot {
	first, priority := line.First()
	if first == nil {
		return table.Spot{}
	}
	return table.Spot{Priority: priority, Place: table.Place{Rank: first.Rank, Tie: first.Tie, Name: value}}
}

// firstByValue returns the first group among a service's values if that goes before another, which may be nil.
func (s *Scheduler) firstByValue(service string, other *table.Item[struct{}], otherPriority int) *table.Item[struct{}] {
	value, priority := s.Service(service).values.First()
	if value == nil {
		return other
	}
	first, _ := s.lines.Get(table.Name{Owner: service, Name: value.Name}).First()
	if other == nil || priority > otherPriority || priority == otherPriority && first.Compare(other.Place) < 0 {
		return first
	}
	return other
}
