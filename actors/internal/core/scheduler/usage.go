package scheduler

import (
	"slices"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// usage is what has been delivered under the limits of a whole service, or of one value. Its row is under
// the service and that value, or [exempt] for the whole. Like a hold, it counts only in the epoch that wrote it.
type usage struct {
	epoch uint64
	// held counts the groups that transactions hold.
	held int
	// deliveries has the time of each message that a rate still counts.
	deliveries []change.Deadline
	// inherited tells that an earlier leader may have made deliveries, up to this leader's start.
	inherited bool

	// closed and reviewAt tell how it is filed, in any epoch.
	closed   bool
	reviewAt change.Deadline
}

func (u *usage) fields(c *table.Codec) {
	table.Number(c, &u.epoch)
	table.Number(c, &u.held)
	table.Slice(c, &u.deliveries, table.NumberFields)
	c.Bool(&u.inherited)
	c.Bool(&u.closed)
	table.Number(c, &u.reviewAt)
}

// since returns the deliveries after a moment.
func (u *usage) since(moment change.Deadline) []change.Deadline {
	index, _ := slices.BinarySearch(u.deliveries, moment+1)
	return u.deliveries[index:]
}

// allowance is what limits let through now.
type allowance struct {
	messages int
	// If that is none, obstacle is the limit to blame, with only the part that is reached. until is when
	// the rates have room again.
	obstacle messages.DeliveryLimit
	until    change.Deadline
}

// allow judges a delivery from one more group or, if isHeld, from one that counts already.
func (u *usage) allow(limits []messages.DeliveryLimit, isHeld bool, now change.Deadline) allowance {
	allowed := allowance{messages: messages.MaxHeld}
	for _, limit := range limits {
		if limit.Concurrent > 0 && u.held >= limit.Concurrent && !isHeld {
			return allowance{obstacle: messages.DeliveryLimit{Concurrent: limit.Concurrent}}
		}
		if limit.Rate.Count == 0 {
			continue
		}
		span := change.Deadline(limit.Rate.Per)
		counted := u.since(now - span)
		left := limit.Rate.Count - len(counted)
		allowed.messages = max(0, min(allowed.messages, left))
		if left <= 0 && counted[-left]+span > allowed.until {
			allowed.obstacle = messages.DeliveryLimit{Rate: limit.Rate}
			allowed.until = counted[-left] + span
		}
	}
	return allowed
}

// longestRate returns the one with the longest span, or none.
func longestRate(limits []messages.DeliveryLimit) (longest messages.Rate) {
	for _, limit := range limits {
		if limit.Rate.Per > longest.Per {
			longest = limit.Rate
		}
	}
	return longest
}

func (s *Scheduler) limitsFor(key table.Name) []messages.DeliveryLimit {
	switch limits := s.LimitsOf(key.Owner); {
	case limits == nil:
		return nil
	case key.Name == exempt:
		return limits.Whole
	default:
		return limits.PerValue
	}
}

var noUsage usage

// usage returns a row for reading.
func (s *Scheduler) usage(key table.Name) *usage {
	if row := s.usages.Get(key); row != nil && row.epoch == s.epoch {
		return row
	}
	return &noUsage
}

func (s *Scheduler) editUsage(key table.Name) *usage {
	row := s.usages.Edit(key)
	if row.epoch != s.epoch {
		*row = usage{epoch: s.epoch, closed: row.closed, reviewAt: row.reviewAt}
	}
	return row
}

func (s *Scheduler) isClosed(key table.Name) bool {
	row := s.usages.Get(key)
	return row != nil && row.closed
}

// allowance is what the limits of a service or a value let through. A new leader cannot know what the last
// one delivered, so it first waits out their longest rate.
func (s *Scheduler) allowance(key table.Name, isHeld bool, now change.Deadline) allowance {
	limits := s.limitsFor(key)
	if until := s.inheritedUntil(key); until > now {
		return allowance{obstacle: messages.DeliveryLimit{Rate: longestRate(limits)}, until: until}
	}
	return s.usage(key).allow(limits, isHeld, now)
}

func (s *Scheduler) inheritedUntil(key table.Name) change.Deadline {
	span := longestRate(s.limitsFor(key)).Per
	if span == 0 || !s.usage(table.Name{Owner: key.Owner}).inherited {
		return 0
	}
	return s.LedAt + change.Deadline(span)
}

// review closes or opens a service or a value as its usage calls for, and notes when to look again.
func (s *Scheduler) review(key table.Name, now change.Deadline) {
	row := s.editUsage(key)
	limits := s.limitsFor(key)
	span := change.Deadline(longestRate(limits).Per)
	row.deliveries = row.since(now - span)
	s.setClosed(key, row, row.allow(limits, false, now).messages == 0)

	// A holder may wait for a rate while no seat is free.
	next := row.allow(limits, true, now).until
	if next == 0 && len(row.deliveries) > 0 {
		next = row.deliveries[len(row.deliveries)-1] + span
	}
	if row.inherited {
		end := s.nextEndOfInheritance(key.Owner, now)
		row.inherited = end != 0
		next = change.Earliest(next, end)
	}
	// A review that comes early does no harm, and most deliveries then leave the order alone.
	if next == 0 || row.reviewAt <= now || next < row.reviewAt {
		s.move(s.reviews.Edit(), key.Joined(), row.reviewAt.Rank(), next.Rank())
		row.reviewAt = next
	}
	if row.held == 0 && row.reviewAt == 0 {
		s.usages.Delete(key)
	}
}

func (s *Scheduler) nextEndOfInheritance(service string, now change.Deadline) (next change.Deadline) {
	for _, value := range [...]string{exempt, noHeader} {
		if until := s.inheritedUntil(table.Name{Owner: service, Name: value}); until > now {
			next = change.Earliest(next, until)
		}
	}
	return next
}

func (s *Scheduler) setClosed(key table.Name, row *usage, closed bool) {
	if row.closed == closed {
		return
	}
	row.closed = closed
	if line := s.lines.Get(key); line != nil {
		service := s.services.Edit(table.Text(key.Owner))
		s.offerLine(service, key.Name, line, !closed, -1)
		s.offerLine(service, key.Name, line, closed, 1)
	}
	if !closed {
		s.Opened(key.Owner)
	}
}
