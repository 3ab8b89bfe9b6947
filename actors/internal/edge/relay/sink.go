package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
)

// settingsLifetime is how long a stream's settings, which decide how much is sent at once, are relied on.
const settingsLifetime = time.Second

// sink publishes the messages of one outbox.
type sink struct {
	*Relay
	name   string
	wakeup chan struct{}
	// stored is the id of the last message that its stream is known to hold.
	stored uint64
	// tried is the highest id that this leader, or an earlier one, may have published.
	tried   uint64
	targets map[streamName]*target
	// lastPageStored tells that all of the last page was stored.
	lastPageStored bool
	// prefetched delivers the next page, if that was read while the last was being published.
	prefetched chan page
}

// page is messages from the front of an outbox, all of which are on disk.
type page struct {
	waiting []*content.Loaded
	// more tells that others wait behind them.
	more bool
	// runsAhead tells that it is only for streams that keep their messages.
	runsAhead bool
	// asked is a time at which this broker still led.
	asked time.Time
	err   error
}

func (r *Relay) runSink(ctx context.Context, name string) {
	s := &sink{Relay: r, name: name, wakeup: make(chan struct{}, 1), targets: map[streamName]*target{}}
	if r.Engine.Do(ctx, func(b *broker.Broker) { s.tried = b.LastInOutbox(name) }) != nil {
		return
	}
	r.runWithRetries(ctx, messages.KindSink, name, func() (uint64, error) { return 0, s.step(ctx) })
	// This spares the next leader a search of the stream.
	_ = r.Engine.Do(context.WithoutCancel(ctx), func(b *broker.Broker) { b.Published(name, s.stored) })
}

// step returns once a message has been stored or none waits, so that a problem shows until then.
func (s *sink) step(ctx context.Context) error {
	for before := s.stored; s.stored == before; {
		current := s.nextPage(ctx)
		if current.err != nil {
			return current.err
		}
		if len(current.waiting) == 0 {
			select {
			case <-s.wakeup:
			case <-ctx.Done():
			}
			return nil
		}
		if err := s.publishPage(ctx, current); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) nextPage(ctx context.Context) page {
	prefetched := s.prefetched
	s.prefetched = nil
	if prefetched != nil {
		// An empty one means that an operator has skipped the rest. What was stored has yet to be recorded.
		if next := <-prefetched; len(next.waiting) > 0 {
			return next
		}
	}
	if s.mayRunAhead() {
		return s.readPage(ctx, s.stored, s.stored, largestWindow)
	}
	return s.readPage(ctx, s.stored, s.stored, messages.SweepStep)
}

// mayRunAhead reports whether the sink may publish many messages before the broker records them as published. That
// needs streams that keep their messages, since only those show after a crash how far the sink came.
func (s *sink) mayRunAhead() bool {
	for _, known := range s.targets {
		if !known.keepsMessages() {
			return false
		}
	}
	return s.lastPageStored
}

// readPage records what has been stored, and returns the messages after an id. Its success proves that this broker
// still leads.
func (s *sink) readPage(ctx context.Context, stored, after uint64, most int) page {
	read := page{asked: time.Now(), runsAhead: most > messages.SweepStep}
	if err := s.Engine.Do(ctx, func(b *broker.Broker) {
		b.Published(s.name, stored)
		read.waiting, read.more = b.Outbox(s.name, after, most, func() { background.Signal(s.wakeup) })
	}); err != nil {
		return page{err: err}
	}
	return read
}

// publishPage has the next page read meanwhile, so that the stream does not wait for the journal.
func (s *sink) publishPage(ctx context.Context, current page) error {
	stored := s.stored
	last := current.waiting[len(current.waiting)-1].Id
	var prefetched chan page
	if current.more && s.mayRunAhead() {
		prefetched = make(chan page, 1)
		go func() { prefetched <- s.readPage(ctx, stored, last, largestWindow) }()
	}
	err := s.publishAll(ctx, current)
	s.lastPageStored = err == nil && s.stored == last
	if s.lastPageStored {
		s.prefetched = prefetched
	}
	return err
}

// publishAll stops early, with no error, when the broker must be asked again.
func (s *sink) publishAll(ctx context.Context, current page) error {
	for waiting := current.waiting; len(waiting) > 0; {
		if ctx.Err() != nil || s.Shared && time.Since(current.asked) > leaderLease {
			return ctx.Err()
		}
		first := waiting[0]
		to, err := s.targetOf(ctx, first.Subject)
		if err != nil {
			return err
		}
		if !to.upToDate {
			return s.resume(ctx, to, first)
		}
		if len(waiting) > 1 && time.Since(to.openedAt) > settingsLifetime {
			if err := s.reopen(ctx, to); err != nil {
				to.invalidate()
				return fmt.Errorf("open stream %s: %w", to.name, err)
			}
		}
		if current.runsAhead && !to.keepsMessages() {
			// The page was read before the stream's settings changed.
			return nil
		}
		stored, err := s.publish(ctx, to, waiting)
		if stored > 0 {
			s.stored = max(s.stored, waiting[stored-1].Id)
			waiting = waiting[stored:]
		}
		if errors.Is(err, errOvertaken) {
			return s.handleOvertaken(ctx, to, first)
		}
		if err != nil {
			to.invalidate()
			return fmt.Errorf("publish to %q: %w", first.Subject, err)
		}
	}
	return nil
}
