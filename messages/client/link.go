package client

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// replyPatience is how long a request that does not wait may go unanswered before it counts as lost.
const replyPatience = 5 * time.Second

// link matches replies to requests. Unlike [nats.Conn.Request], it passes on a reply that comes
// late, whose groups must be released, and notices early when none will come.
type link struct {
	settings
	conn     *nats.Conn
	subjects messages.Subjects
	header   nats.Header
	inbox    string
	// probeSubject takes an empty batch, which changes nothing and needs only a worker's permissions.
	probeSubject string
	roamer       *roamer
	locator

	mutex        sync.Mutex
	subscription *nats.Subscription
	closed       bool
	flights      map[uint64]*flight
	lastFlight   uint64
	sweeper
}

// flight is a message that has not been answered.
type flight struct {
	subject        string
	sent, deadline time.Time
	reconnects     uint64
	waits          bool
	// oldErr was the connection's last error at the sending. NATS keeps one until the next.
	oldErr error
	// land gets the answer or a failure. After errUnanswered it may still get the answer.
	land func(*nats.Msg, error)
	lost bool
}

func newLink(conn *nats.Conn, options []Option) *link {
	l := &link{conn: conn, inbox: conn.NewInbox() + ".", flights: map[uint64]*flight{}}
	defaults := []Option{WithBroker(messages.DefaultBroker), WithInstance(thisInstance())}
	for _, option := range append(defaults, options...) {
		option(&l.settings)
	}
	l.roamer = &roamer{cluster: messages.ClusterPrefix + l.broker}
	l.subjects = messages.Subjects(l.broker)
	l.header = nats.Header{messages.HeaderClient: {l.instance}}
	return l
}

// send publishes a request. One that waits is lost, with no other sign, if the broker restarts.
func (l *link) send(message *nats.Msg, patience time.Duration, waits bool, land func(*nats.Msg, error)) {
	if waits {
		l.learnEpoch()
	}
	now := time.Now()
	number, err := l.register(&flight{
		subject:    message.Subject,
		sent:       now,
		deadline:   now.Add(patience),
		reconnects: l.conn.Stats().Reconnects,
		waits:      waits,
		oldErr:     l.conn.LastError(),
		land:       land,
	})
	if err != nil {
		land(nil, err)
		return
	}
	message.Reply = l.inbox + strconv.FormatUint(number, 36)
	if message.Header == nil {
		message.Header = l.header
	}
	if err := l.conn.PublishMsg(message); err != nil && l.take(number) != nil {
		land(nil, l.explain(err, len(message.Data)))
	}
}

func (l *link) register(f *flight) (uint64, error) {
	status := l.conn.Status()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch {
	case l.closed || status == nats.CLOSED:
		return 0, ErrClosed
	case status == nats.RECONNECTING || status == nats.CONNECTING:
		// NATS would keep the request, and send it along with all its repeats.
		return 0, fmt.Errorf("%w: the connection to NATS is down", ErrNoBroker)
	case l.subscription == nil:
		if refusal := messages.CheckBrokerName(l.broker); refusal != nil {
			return 0, refusal
		}
		if !strings.HasPrefix(l.inbox, messages.InboxMark) {
			const text = "the broker answers only to an inbox prefix that starts with %s, such as _INBOX_shop"
			return 0, messages.Forbidden.Errorf(text, messages.InboxMark)
		}
		subscription, err := l.conn.Subscribe(l.inbox+"*", l.arrive)
		if err == nil {
			// What can arrive is bounded by the requests in flight.
			err = subscription.SetPendingLimits(-1, -1)
			l.subscription = subscription
		}
		if err != nil {
			return 0, l.explain(err, 0)
		}
	}
	l.lastFlight++
	l.flights[l.lastFlight] = f
	l.scheduleSweep()
	return l.lastFlight, nil
}

func (l *link) explain(err error, size int) error {
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		const text = "the request is %d bytes long; the limit is half of the NATS server's max_payload, which is %d"
		return messages.TooLarge.Errorf(text, size, l.conn.MaxPayload())
	case errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, nats.ErrConnectionDraining):
		return fmt.Errorf("%w: %w", ErrClosed, err)
	default:
		return fmt.Errorf("%w: %w", errUnanswered, err)
	}
}

func (l *link) take(number uint64) *flight {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	f := l.flights[number]
	delete(l.flights, number)
	return f
}

func (l *link) arrive(answer *nats.Msg) {
	const noResponders = "503"
	number, _ := strconv.ParseUint(strings.TrimPrefix(answer.Subject, l.inbox), 36, 64)
	switch f := l.take(number); {
	case f == nil:
	case len(answer.Data) == 0 && answer.Header.Get("Status") == noResponders:
		l.roamer.unanswered(l.conn)
		f.land(nil, fmt.Errorf("%w under the name %q", ErrNoBroker, l.broker))
	default:
		l.roamer.answered()
		f.land(answer, nil)
	}
}

func (l *link) close() {
	l.mutex.Lock()
	subscription := l.subscription
	l.closed = true
	l.subscription = nil
	l.mutex.Unlock()
	// Answers that are on their way are still taken, so that their groups are released.
	if subscription != nil && l.conn.IsConnected() {
		drained := subscription.StatusChanged(nats.SubscriptionClosed)
		if subscription.Drain() == nil {
			select {
			case <-drained:
			case <-time.After(replyPatience):
			}
			_ = l.conn.FlushTimeout(replyPatience)
		}
	} else if subscription != nil {
		_ = subscription.Unsubscribe()
	}
	l.giveUpOn(func(uint64, *flight) error { return inDoubtError{ErrClosed} })
}

// landing is the answer to a flight, or its failure.
type landing struct {
	answer  *nats.Msg
	failure error
}

// sendInBackground sends a copy of a message on a goroutine of its own, since a stalled socket would
// hold the caller past its context. It may keep the message's content.
func (l *link) sendInBackground(message *nats.Msg, patience time.Duration) <-chan landing {
	// There is room for a failure and the late answer.
	landings := make(chan landing, 2)
	copied := &nats.Msg{Subject: message.Subject, Header: message.Header, Data: message.Data}
	go l.send(copied, patience, false, func(answer *nats.Msg, failure error) { landings <- landing{answer, failure} })
	return landings
}
