package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	// receiveWait also bounds how long the broker counts a stopped worker as a reader.
	receiveWait = messages.Duration(20 * time.Second)
	// drainInterval is how often a drain looks for work while some of its readers are busy.
	drainInterval = 50 * time.Millisecond
	// troublePause follows a failure that is not the handler's.
	troublePause = time.Second
	// stopGrace is how long commits and releases may take once handlers have been cancelled.
	stopGrace = 2 * time.Second
	// readerIdle is how long a reader waits for more work. A new one would have to grow its stack and buffer again.
	readerIdle = time.Second
	// Deliveries bring a group's oldest few endpoints along, so that a turn finds its dialogs with no request.
	endpointsBrought = 32
	// That stops while so many turns in a row have looked for none.
	endpointsUnusedFor = 1000
	// It stops sooner if no turn has ever looked, since listing those of a cold group reads the broker's disk.
	endpointsNeverUsedFor = 64
)

// loop hands deliveries to readers. It has one receive out at a time, for as many groups as there
// is room for. A reader then feeds itself, through the next of each commit, until it finds nothing.
type loop struct {
	settings
	client *client.Client
	// receiver is closed at the stop. The broker cannot be told to forget a receive, and would hand
	// it the groups that readers release, just as the program exits.
	receiver *client.Client
	handler  Handler
	// next is the receive of one reader, and nextWithEndpoints the same with endpoints brought along.
	next, nextWithEndpoints messages.Receive
	// endpointsUsedAt is the count of deliveries when a turn last looked for a dialog.
	endpointsUsedAt atomic.Int64

	// stopping ends when no more work is to be taken. calling ends later, when the last commits and
	// releases have had their time.
	stopping, calling         context.Context
	stopCalling, stopRenewing func()
	// Values never ends, so that a turn's context need not register with it. Leases cancel those.
	values context.Context

	readers sync.WaitGroup
	// offers hands a delivery to a reader that is idle.
	offers     chan []messages.Delivery
	busy       atomic.Int64
	freed      chan struct{}
	deliveries atomic.Int64
	answered   bool
	leases     leases
	gates      gates
	declines   declines

	// shared is set if the service has several brokers. It then hears of a raised limit, in place of the loop.
	shared *sharedReaders
	raised <-chan struct{}
}

// newLoop returns one that takes work until stopping ends.
func newLoop(stopping context.Context, c, receiver *client.Client, handler Handler, settings settings) *loop {
	values := context.WithoutCancel(stopping)
	calling, stopCalling := context.WithCancel(values)
	l := &loop{
		settings:    settings,
		client:      c,
		receiver:    receiver,
		handler:     handler,
		next:        messages.Receive{Endpoints: settings.listsEndpoints},
		stopping:    stopping,
		calling:     calling,
		stopCalling: stopCalling,
		values:      values,
		offers:      make(chan []messages.Delivery),
		freed:       make(chan struct{}, 1),
		leases:      leases{client: c, lockFor: settings.lockFor, all: map[*lease]bool{}},
		raised:      settings.limit.raised,
	}
	// Defaults stay off the wire, where every turn would pay for them.
	if l.maxMessages > 1 {
		l.next.Max = &l.maxMessages
		l.next.OneIfRated = true
	}
	if lockFor := messages.Duration(l.lockFor); lockFor != messages.DefaultLock {
		l.next.LockFor = lockFor
	}
	l.endpointsUsedAt.Store(endpointsNeverUsedFor - endpointsUnusedFor)
	l.nextWithEndpoints = l.next
	if !l.listsEndpoints {
		l.nextWithEndpoints.Endpoints = true
		l.nextWithEndpoints.MaxEndpoints = endpointsBrought
	}
	l.stopRenewing = l.leases.keep()
	return l
}

// stop waits for the running turns, once stopping has ended.
func (l *loop) stop() {
	defer l.stopCalling()
	defer l.stopRenewing()
	defer time.AfterFunc(l.stopTimeout, l.leases.stopTurns).Stop()
	defer time.AfterFunc(l.stopTimeout+stopGrace, l.stopCalling).Stop()
	l.receiver.Close()
	l.readers.Wait()
}

func (l *loop) serve() error {
	for l.awaitRoom() {
		if _, err := l.receive(receiveWait); err != nil {
			return err
		}
	}
	return nil
}

func (l *loop) drain() error {
	for l.awaitRoom() {
		// Before the receive, since a turn that ends during it may have made more work.
		idle := l.busy.Load() == 0
		empty, err := l.receive(0)
		switch {
		case err != nil || empty && idle:
			return err
		case empty:
			select {
			case <-l.freed:
			case <-time.After(drainInterval):
			case <-l.stopping.Done():
			}
		}
	}
	return nil
}

// awaitRoom returns true when another reader may start, and false when it is time to stop.
func (l *loop) awaitRoom() bool {
	for l.room() <= 0 && l.stopping.Err() == nil {
		select {
		case <-l.raised:
		case <-l.freed:
		case <-l.stopping.Done():
		}
	}
	return l.stopping.Err() == nil
}

func (l *loop) mostReaders() int { return min(l.maxReaders, l.limit.Get()) }

// room is how many more readers may start. It is below 0 after the limit has been lowered.
func (l *loop) room() int {
	if l.shared != nil {
		return l.shared.room(l)
	}
	return l.mostReaders() - int(l.busy.Load())
}

// signalRoom tells that a reader has finished.
func (l *loop) signalRoom() {
	if l.shared != nil {
		l.shared.wakeLoops()
	} else {
		background.Signal(l.freed)
	}
}

// isMisplaced reports whether a broker has yet to get the catalog that the others have, or the worker to learn it.
func (l *loop) isMisplaced(err error) bool {
	isUnknown := l.shared != nil && errors.Is(err, messages.UnknownService)
	return !l.declines.draining && (isUnknown || errors.Is(err, messages.WrongBroker))
}

func (l *loop) nextReceive() *messages.Receive {
	if l.deliveries.Load()-l.endpointsUsedAt.Load() < endpointsUnusedFor {
		return &l.nextWithEndpoints
	}
	return &l.next
}

// receive finds a reader for each group that it gets, and reports whether the broker had none.
func (l *loop) receive(wait messages.Duration) (empty bool, err error) {
	request := *l.nextReceive()
	request.Wait = wait
	request.Groups = max(1, l.room())
	if l.shared != nil {
		// Receives wait at all brokers at once, and all may be answered.
		request.Groups = min(request.Groups, l.shared.share())
	}
	deliveries, err := l.receiver.Receive(l.stopping, request)
	switch {
	case err == nil:
		l.answered = true
	case l.stopping.Err() != nil:
	case l.answered && errors.Is(err, client.ErrNoBroker):
		background.Pause(l.stopping, troublePause)
	case errors.Is(err, messages.Internal), l.isMisplaced(err):
		l.logger.Warn("cannot receive; trying again", "error", err)
		background.Pause(l.stopping, troublePause)
	default:
		return false, fmt.Errorf("receive for service %s: %w", messages.Quote(l.client.Name()), err)
	}
	l.busy.Add(int64(len(deliveries)))
	for i := range deliveries {
		one := deliveries[i : i+1]
		select {
		case l.offers <- one:
		default:
			l.readers.Go(func() { l.runReader(one) })
		}
	}
	return err == nil && len(deliveries) == 0, nil
}
