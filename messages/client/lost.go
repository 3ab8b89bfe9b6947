package client

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

const (
	// sweepInterval is the time between two looks at the flights.
	sweepInterval = 100 * time.Millisecond
	// A request that is unanswered for so long has the broker asked for its epoch. One that does not wait
	// gets less time: NATS drops without a word what is on its way at a handover.
	overdueIfWaiting, overdueOtherwise = 500 * time.Millisecond, 150 * time.Millisecond
	// lateWindow is how long the answer to a lost request is still taken.
	lateWindow = 2 * time.Duration(messages.MaxWait)
)

// sweeper finds the requests that will never be answered, so that they can be sent again. That need not
// be an [Outage]: a handover or a reconnect loses requests while a broker is there all the time.
type sweeper struct {
	sweepIsDue bool
	// epoch is the broker's, as of the question that was sent at epochAskedAt or an earlier one.
	epoch        uint64
	epochAskedAt time.Time
	// inboxErr is the last refusal of the inbox that has been acted on.
	inboxErr error
}

func (l *link) scheduleSweep() {
	if !l.sweepIsDue {
		l.sweepIsDue = true
		time.AfterFunc(sweepInterval, l.sweep)
	}
}

// sweep fails the flights that are known to be lost, and checks the broker's epoch if others are overdue.
func (l *link) sweep() {
	now := time.Now()
	reconnects := l.conn.Stats().Reconnects
	closed := l.conn.IsClosed()
	lastErr := l.conn.LastError()
	anyOverdue := false
	checkInterval := overdueIfWaiting
	inboxDenied := l.dropDeniedInbox(lastErr)
	l.giveUpOn(func(_ uint64, f *flight) error {
		switch {
		case closed:
			return inDoubtError{ErrClosed}
		case inboxDenied:
			return inDoubtError{forbidden(lastErr)}
		case denies(lastErr, f.oldErr, f.subject):
			return forbidden(lastErr)
		case f.reconnects != reconnects || now.After(f.deadline):
			return errUnanswered
		}
		if !f.waits && now.Sub(f.sent) > overdueOtherwise {
			anyOverdue = true
			checkInterval = overdueOtherwise
		}
		anyOverdue = anyOverdue || now.Sub(f.sent) > overdueIfWaiting
		return nil
	})
	l.mutex.Lock()
	needsCheck := anyOverdue && l.probeSubject != "" && now.Sub(l.epochAskedAt) > checkInterval
	if needsCheck {
		// Later sweeps must not begin checks of their own while this one waits for NATS.
		l.epochAskedAt = now
	}
	for number, f := range l.flights {
		if f.lost && (closed || l.closed || now.Sub(f.sent) > lateWindow) {
			delete(l.flights, number)
		}
	}
	l.sweepIsDue = false
	if len(l.flights) > 0 {
		l.scheduleSweep()
	}
	l.mutex.Unlock()
	if needsCheck {
		l.checkOverdue()
	}
}

// checkOverdue checks the broker's epoch, unless the flights turn out to have been denied or answered.
func (l *link) checkOverdue() {
	l.roamer.unanswered(l.conn)
	ctx, cancel := context.WithTimeout(context.Background(), replyPatience)
	defer cancel()
	if l.awaitDenials(ctx) {
		l.checkEpoch(false)
	}
}

// awaitDenials lets NATS judge the flights so far, fails those that it denies, and reports whether any is left. It
// comes before a probe, since a connection keeps only its last denial, and the probe's would hide a flight's.
func (l *link) awaitDenials(ctx context.Context) (anyLeft bool) {
	l.mutex.Lock()
	before := l.lastFlight
	isIdle := len(l.flights) == 0
	l.mutex.Unlock()
	if isIdle {
		return false
	}
	_ = l.conn.FlushWithContext(ctx) // If NATS is away, the probe finds that too.
	lastErr := l.conn.LastError()
	l.giveUpOn(func(number uint64, f *flight) error {
		if denies(lastErr, f.oldErr, f.subject) {
			return forbidden(lastErr)
		}
		anyLeft = anyLeft || number <= before
		return nil
	})
	return anyLeft
}

// denies reads the only word that NATS gives of a missing permission, if that is newer than old.
func denies(err, old error, subject string) bool {
	isNewViolation := errors.Is(err, nats.ErrPermissionViolation) && !errors.Is(err, old)
	return isNewViolation && strings.Contains(err.Error(), strconv.Quote(subject))
}

func forbidden(violation error) error {
	return messages.Forbidden.Errorf("this NATS user may not do that: %v", violation)
}

// dropDeniedInbox reports whether NATS has refused the inbox. Such a subscription stays dead when
// permissions are mended, so the next request must make a new one.
func (l *link) dropDeniedInbox(lastErr error) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.subscription == nil || !denies(lastErr, l.inboxErr, l.inbox+"*") {
		return false
	}
	_ = l.subscription.Unsubscribe() // It fails only on a closed connection.
	l.subscription = nil
	l.inboxErr = lastErr
	return true
}

// giveUpOn fails the flights for which judge returns an error.
func (l *link) giveUpOn(judge func(number uint64, f *flight) error) {
	failures := map[*flight]error{}
	l.mutex.Lock()
	for number, f := range l.flights {
		if f.lost {
			continue
		}
		if err := judge(number, f); err != nil {
			f.lost = true
			failures[f] = err
		}
	}
	l.mutex.Unlock()
	for f, err := range failures {
		f.land(nil, err)
	}
}

// learnEpoch gives later checks something to compare with.
func (l *link) learnEpoch() {
	l.mutex.Lock()
	stale := time.Since(l.epochAskedAt) > 4*overdueIfWaiting
	l.mutex.Unlock()
	if stale {
		l.checkEpoch(true)
	}
}

// checkEpoch asks for the broker's epoch. If there is another broker now, or none, the requests sent
// before the question went to one that is gone. While learning, an epoch that was unknown is no change.
func (l *link) checkEpoch(learning bool) {
	l.mutex.Lock()
	l.epochAskedAt = time.Now()
	before := l.lastFlight
	l.mutex.Unlock()
	l.send(&nats.Msg{Subject: l.probeSubject}, replyPatience, false, func(answer *nats.Msg, err error) {
		var reply messages.BatchReply
		isAnswered := err == nil && messages.Decode(answer.Data, &reply) == nil && reply.Error == nil
		if !isAnswered && !errors.Is(err, ErrNoBroker) {
			return
		}
		l.mutex.Lock()
		same := reply.Epoch != 0 && (reply.Epoch == l.epoch || learning && l.epoch == 0)
		l.epoch = reply.Epoch
		l.mutex.Unlock()
		l.giveUpOn(func(number uint64, _ *flight) error {
			if same || number > before {
				return nil
			}
			return errUnanswered
		})
	})
}
