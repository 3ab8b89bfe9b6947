package group

import (
	"fmt"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Fail counts an attempt on a message.
type Fail struct {
	Ref    Ref
	Reason string
	// Policy is the service, with its defaults filled in. It is nil for a message that was received
	// behind another: that one has not yet been tried alone, so it is neither blamed nor delayed.
	Policy *messages.Service
	// Delay replaces the backoff.
	Delay  *messages.Duration
	GiveUp bool

	// Poisoned tells that the message has used up its attempts.
	Poisoned bool
}

func (f *Fail) run(g *group) {
	failure := g.nextFailure(g.message(f.Ref), f.Reason)
	failure.Attempts++
	counted := int(failure.Attempts - failure.Forgiven)
	switch {
	case f.Policy == nil:
	case f.GiveUp || counted >= *f.Policy.MaxAttempts:
		f.Poisoned = true
		failure.Forgiven = failure.Attempts
		failure.Parked = f.Policy.OnPoison == messages.PoisonPark
	case f.Delay != nil:
		failure.RetryAt = g.clock.Later(g.current.Time, *f.Delay)
	default:
		failure.RetryAt = g.clock.Later(g.current.Time, backoff(*f.Policy.RetryDelay, counted))
	}
	g.emitFailed(f.Ref, failure)
}

// nextFailure returns a message's record so far, with a new reason and nothing that holds it back.
func (g *group) nextFailure(m *content.Message, reason string) *events.Failure {
	if m.Failure == nil {
		return &events.Failure{Reason: reason, Rank: g.current.NextMessage()}
	}
	before := m.Failure
	return &events.Failure{
		Attempts: uint32(before.Attempts), Forgiven: uint32(before.Forgiven), Reason: reason, Rank: before.Rank,
	}
}

func (g *group) emitFailed(ref Ref, failure *events.Failure) {
	failed := &events.MessageFailure{Message: ref.toProto(), Failure: failure}
	g.emit(&events.Event{Fact: &events.Event_MessageFailed{MessageFailed: failed}})
}

// backoff doubles per attempt, up to MaxRetryDelay or a first delay that is longer.
func backoff(first messages.Duration, attempt int) messages.Duration {
	delay := first
	for ; attempt > 1 && 0 < delay && delay < messages.MaxRetryDelay; attempt-- {
		delay = min(2*delay, messages.MaxRetryDelay)
	}
	return delay
}

// Park holds the group at the message at its head, and counts no attempt.
type Park struct {
	Reason string

	Ref Ref
}

func (p *Park) run(g *group) {
	ref, head := g.head()
	p.Ref = ref
	failure := g.nextFailure(head, p.Reason)
	failure.Parked = true
	g.emitFailed(ref, failure)
}

// Resume lets the message at the head, if it has failed, be delivered now.
type Resume struct{}

func (Resume) run(g *group) {
	ref, head := g.head()
	if head.Failure == nil {
		return
	}
	resumed := &events.MessageFailure{Message: ref.toProto(), Failure: g.nextFailure(head, head.Failure.Reason)}
	g.emit(&events.Event{Fact: &events.Event_MessageResumed{MessageResumed: resumed}})
}

// Skip makes a dead letter of the message at the head.
type Skip struct {
	Reason string
}

func (s *Skip) run(g *group) {
	ref, _ := g.head()
	g.abandon(ref, messages.DeadSkipped, s.Reason)
}

// GiveUp makes a dead letter of a message that has used up its attempts, and fails its dialog.
type GiveUp struct {
	Ref    Ref
	Reason string
}

func (u *GiveUp) run(g *group) {
	trace := events.TraceIn(g.message(u.Ref).Headers)
	if stillOpen := g.abandon(u.Ref, messages.DeadFailed, u.Reason); stillOpen {
		description := fmt.Sprintf("service %s gave up on a message: %s", messages.Quote(g.name.Owner), u.Reason)
		g.failDialog(u.Ref.Endpoint, &messages.DialogError{Code: messages.ErrorPoison, Description: description}, trace)
	}
}

// abandon takes a message out unconsumed, and reports whether it leaves an endpoint behind.
func (g *group) abandon(ref Ref, cause messages.DeadCause, reason string) bool {
	message := g.message(ref)
	g.withdraw(ref)
	if ref.Endpoint == 0 {
		return false
	}
	endpoint := g.endpoint(ref.Endpoint).endpoint
	g.dead.Dispose(ref.Endpoint, g.deathAt(endpoint, cause, reason))
	switch {
	case endpoint.OneWay:
		g.end(ref.Endpoint, Ending{How: events.Closing_CLOSING_ONE_WAY})
		return false
	case message.Type == messages.TypeEnd, message.Type == messages.TypeError:
		// Nothing more will prompt the service to end its side.
		g.end(ref.Endpoint, Ending{
			How: events.Closing_CLOSING_ABANDONED, Cause: messages.DeadUnread,
			Reason: "its dialog's error could not be handled: " + reason, Trace: events.TraceIn(message.Headers),
		})
		return false
	default:
		return true
	}
}
