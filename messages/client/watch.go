package client

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

const (
	watchInterval = 100 * time.Millisecond
	// probeAfter is how long a request that waits may go unanswered before the broker is asked for
	// its epoch. Others get less: NATS drops without a word what is on its way at a handover.
	probeAfter, probeSoonAfter = 500 * time.Millisecond, 150 * time.Millisecond
	// lateWindow is how long the answer to a lost request is still taken.
	lateWindow = 2 * time.Duration(messages.MaxWait)
)

// watcher finds the requests that will never be answered.
type watcher struct {
	watching bool
	probed   time.Time
	// epoch is the broker's, as of the last probe.
	epoch uint64
	// inboxErr is the last refusal of the inbox that has been acted on.
	inboxErr error
}

func (l *link) startWatching() {
	if !l.watching {
		l.watching = true
		time.AfterFunc(watchInterval, l.watch)
	}
}

func (l *link) watch() {
	now := time.Now()
	reconnects := l.conn.Stats().Reconnects
	closed := l.conn.IsClosed()
	lastErr := l.conn.LastError()
	slow := false
	interval := probeAfter
	deaf := l.dropDeniedInbox(lastErr)
	l.giveUpOn(func(_ uint64, f *flight) error {
		switch {
		case closed:
			return inDoubtError{ErrClosed}
		case deaf:
			return inDoubtError{forbidden(lastErr)}
		case denies(lastErr, f.oldErr, f.subject):
			return forbidden(lastErr)
		case f.reconnects != reconnects || now.After(f.deadline):
			return errUnanswered
		}
		if !f.waits && now.Sub(f.sent) > probeSoonAfter {
			slow = true
			interval = probeSoonAfter
		}
		slow = slow || now.Sub(f.sent) > probeAfter
		return nil
	})
	l.mutex.Lock()
	probe := slow && l.probeSubject != "" && now.Sub(l.probed) > interval
	for number, f := range l.flights {
		if f.lost && (closed || l.closed || now.Sub(f.sent) > lateWindow) {
			delete(l.flights, number)
		}
	}
	l.watching = false
	if len(l.flights) > 0 {
		l.startWatching()
	}
	l.mutex.Unlock()
	if probe {
		l.roamer.unanswered(l.conn)
		l.probe(false)
	}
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

// learnEpoch gives later probes something to compare with.
func (l *link) learnEpoch() {
	l.mutex.Lock()
	stale := time.Since(l.probed) > 4*probeAfter
	l.mutex.Unlock()
	if stale {
		l.probe(true)
	}
}

// probe asks for the broker's epoch. If there is another broker now, or none, the requests sent
// before the probe went to one that is gone.
func (l *link) probe(first bool) {
	l.mutex.Lock()
	l.probed = time.Now()
	before := l.lastFlight
	l.mutex.Unlock()
	l.send(&nats.Msg{Subject: l.probeSubject}, replyPatience, false, func(answer *nats.Msg, err error) {
		var reply messages.BatchReply
		isAnswered := err == nil && messages.Decode(answer.Data, &reply) == nil && reply.Error == nil
		if !isAnswered && !errors.Is(err, ErrNoBroker) {
			return
		}
		l.mutex.Lock()
		same := reply.Epoch != 0 && (reply.Epoch == l.epoch || first && l.epoch == 0)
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
