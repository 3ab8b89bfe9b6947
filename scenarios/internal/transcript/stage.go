package transcript

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/rig"
)

const (
	inboxPrefix = "_INBOX."
	// requester is the caller of a plain request.
	requester = "_"
	// maxArrivals bounds what one step may cause.
	maxArrivals = 4096
	patience    = 20 * time.Second
)

var prefix = messages.Subjects(messages.DefaultBroker).Prefix()

// stage is a broker and those who talk to it. They share one connection and one channel, so that
// what arrives keeps the order in which the broker sent it.
type stage struct {
	dir      string
	cache    rig.Cache
	clock    *actors.ManualClock
	broker   *actors.Broker
	conn     *nats.Conn
	closed   chan struct{}
	arrivals chan *nats.Msg
	// arrived is what the step in hand has taken from arrivals.
	arrived []*nats.Msg
	// listening is by subject, and outlasts a restart.
	listening map[string]*nats.Subscription
	headers   nats.Header
	origins   origins
	encoding  Encoding
	// http is set for the encoding HTTP.
	http *httpLeg
	// before is the state ahead of the step in hand.
	before string
}

func newStage(ctx context.Context, dir string, cache rig.Cache) (*stage, error) {
	s := &stage{
		dir: dir, cache: cache, clock: actors.NewManualClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)),
		arrivals: make(chan *nats.Msg, maxArrivals), headers: nats.Header{}, origins: origins{},
	}
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	var err error
	s.before, err = s.broker.Fingerprint(ctx)
	return s, err
}

func (s *stage) start(ctx context.Context) error {
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	config := actors.Config{DataDir: s.dir, Listen: "127.0.0.1:0", Clock: s.clock, Logger: logger}
	config.RowCacheBytes = s.cache.Bytes
	broker, err := actors.Start(ctx, config)
	if err != nil {
		return err
	}
	closed := make(chan struct{})
	s.conn, err = nats.Connect(broker.URL(), nats.NoReconnect(), nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
	if err != nil {
		return errors.Join(err, broker.Stop())
	}
	listened := s.listening
	s.broker, s.closed, s.listening = broker, closed, map[string]*nats.Subscription{}
	for subject := range listened {
		if err := s.listen(subject); err != nil {
			return err
		}
	}
	return nil
}

// stop returns when the broker's last words have arrived.
func (s *stage) stop(ctx context.Context) error {
	if s.broker == nil {
		return nil
	}
	err := errors.Join(s.broker.Verify(ctx), s.broker.Stop())
	s.broker = nil
	select {
	case <-s.closed:
		return err
	case <-ctx.Done():
		return errors.Join(err, ctx.Err())
	}
}

// play runs one step, and returns all that came of it.
func (s *stage) play(ctx context.Context, text string) (string, error) {
	kind, argument := firstWord(s.origins.reveal(expand(text)))
	step, known := steps[kind]
	if !known {
		return "", fmt.Errorf("%q is not a step", kind)
	}
	if err := step(s, ctx, argument); err != nil {
		return "", err
	}
	if err := errors.Join(s.conn.Flush(), s.broker.Settle(ctx), s.conn.Flush()); err != nil {
		return "", err
	}
	after, err := s.broker.Fingerprint(ctx)
	if err != nil {
		return "", err
	}
	changed := after != s.before
	s.before = after
	return s.collect(kind == ">", changed)
}

func (s *stage) collect(wantsReply, changed bool) (string, error) {
	var shown strings.Builder
	for len(s.arrivals) > 0 {
		s.arrived = append(s.arrived, <-s.arrivals)
	}
	defer func() { s.arrived = nil }()
	for _, message := range s.arrived {
		if s.encoding == Binary {
			if err := replyToJSON(message); err != nil {
				return "", err
			}
		}
		if s.encoding == HTTP {
			var err error
			message, err = s.http.translateBack(message)
			if err != nil {
				return "", err
			}
		}
		refused, err := checkHeaders(message)
		if err != nil {
			return "", err
		}
		if message.Subject == inboxPrefix+requester {
			if !wantsReply {
				return "", fmt.Errorf("a reply that nobody asked for: %s", message.Data)
			}
			if refused && changed {
				return "", fmt.Errorf("the state changed, though the request was refused: %s", message.Data)
			}
			wantsReply = false
		} else {
			shown.WriteString(strings.TrimPrefix(strings.TrimPrefix(message.Subject, inboxPrefix), prefix) + ": ")
		}
		shown.WriteString(layOut(s.origins.hide(message.Data)) + "\n")
		if !refused {
			for _, name := range slices.Sorted(maps.Keys(message.Header)) {
				shown.WriteString("  " + name + ": " + message.Header.Get(name) + "\n")
			}
		}
	}
	return shown.String(), nil
}
