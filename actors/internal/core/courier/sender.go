// Package courier decides when the items of a route are sent, and sent again. It has no clock or network:
// it counts ticks, and is told of acknowledgements. All that it knows may be lost at any time.
package courier

import (
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// TickInterval is the real time between two ticks.
const TickInterval = 100 * time.Millisecond

const (
	// GreetingTicks is how often a broker tells each other one of its incarnation. So a loss of history shows
	// even where both wait, and neither has anything to send.
	GreetingTicks = 50
	// silentTicks without an acknowledgement make a sender ask where the receiver stands. NATS keeps the
	// order, so the answer comes after all that was only slow, and nothing is sent twice for that.
	silentTicks = 10
	// askingTicks is how often it asks, and heldTicks how often it tries a receiver that had no room.
	askingTicks = 3
	heldTicks   = 10

	// firstWindowBytes may be in flight at first. Each byte that is acknowledged adds one.
	firstWindowBytes = 64 << 10
	// smallFlights bounds the batches in flight that were not full. Under load, items thus gather.
	smallFlights = 4
)

type phase int

const (
	// mustAsk and asking do not know where the receiver stands. Sending to it blindly could hide that this
	// broker has lost items, and has given their numbers to others.
	mustAsk phase = iota
	asking
	flowing
	held
)

// flight is a batch that has not been acknowledged.
type flight struct {
	last    uint64
	bytes   int
	isSmall bool
}

// Sender is the courier's end of one route.
type Sender struct {
	phase phase
	round uint64
	// sent is the last item that has been sent in this round.
	sent        uint64
	flights     []flight
	windowBytes int
	// idleTicks have passed since it last heard anything.
	idleTicks int
	// IsSilent tells that the receiver does not answer, and Held why it takes no more.
	IsSilent bool
	Held     string
}

// NewSender returns one whose rounds start at a number that no earlier sender of the route has used.
func NewSender(round uint64) *Sender { return &Sender{round: round} }

// Round goes with each batch, and comes back with its acknowledgement.
func (s *Sender) Round() uint64 { return s.round }

// Ask reports, once, that an empty batch is to be sent.
func (s *Sender) Ask() bool {
	if s.phase != mustAsk {
		return false
	}
	s.phase = asking
	s.idleTicks = 0
	return true
}

// Next returns the first item of the next batch and about how large that may be, or 0 if none is to be sent
// now. The route has the items above acknowledged, up to last.
func (s *Sender) Next(acknowledged, last uint64) (first uint64, bytes int) {
	sent := max(s.sent, acknowledged)
	bytesLeft := s.windowBytes
	small := 0
	for _, batch := range s.flights {
		bytesLeft -= batch.bytes
		if batch.isSmall {
			small++
		}
	}
	mayGather := small >= smallFlights && last-sent < messages.MaxRouteBatch
	if s.phase != flowing || sent >= last || bytesLeft <= 0 || mayGather {
		return 0, 0
	}
	return sent + 1, min(s.windowBytes, messages.MaxRouteBatchBytes)
}

// Sent notes a batch, which is small if it took all that waited.
func (s *Sender) Sent(last uint64, bytes int, isSmall bool) {
	s.sent = last
	s.flights = append(s.flights, flight{last, bytes, isSmall})
}

// Hear takes an acknowledgement, of this round or any other.
func (s *Sender) Hear(ack *events.RouteAck) {
	for len(s.flights) > 0 && s.flights[0].last <= ack.Through {
		s.windowBytes = min(max(s.windowBytes, firstWindowBytes)+s.flights[0].bytes, messages.MaxRouteWindowBytes)
		s.flights = s.flights[1:]
		s.idleTicks = 0
		s.Held = ""
	}
	if ack.Round != s.round {
		return
	}
	s.IsSilent = false
	switch {
	case ack.Held != "":
		s.phase = held
		s.Held = ack.Held
		s.flights = nil
		s.idleTicks = 0
	case s.phase == held && ack.Gap:
		// This batch was behind the one that was held.
	case s.phase != flowing || ack.Gap:
		s.goBack(flowing, firstWindowBytes)
	}
}

// goBack starts a round from the first item that has not been acknowledged.
func (s *Sender) goBack(next phase, windowBytes int) {
	s.phase = next
	s.round++
	s.sent = 0
	s.flights = nil
	s.windowBytes = windowBytes
	s.idleTicks = 0
}

// Restart is for a receiver that has only now been heard from.
func (s *Sender) Restart() { s.goBack(mustAsk, 0) }

// Tick reports whether the sender may have something to send again.
func (s *Sender) Tick() bool {
	if s.phase == flowing && len(s.flights) == 0 {
		return false
	}
	s.idleTicks++
	switch {
	case s.phase == asking && s.idleTicks >= askingTicks:
		// The round stays, or no answer would count on a link that is slower than this.
		s.phase = mustAsk
		s.IsSilent = true
	case s.phase == flowing && s.idleTicks >= silentTicks:
		s.goBack(mustAsk, 0)
	case s.phase == held && s.idleTicks >= heldTicks:
		// One item is enough to find out.
		s.goBack(flowing, 1)
	default:
		return false
	}
	return true
}
