package relays

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
)

// shortWindow is the shortest duplicate window that a stream can have.
const shortWindow = 100 * time.Millisecond

func forgetful(config jetstream.StreamConfig) jetstream.StreamConfig {
	config.Duplicates = shortWindow
	return config
}

// forgets waits until a stream has forgotten the ids that it has taken so far.
func (s *site) forgets(stream jetstream.Stream) {
	last := s.state(stream).LastTime
	s.eventually("the window has passed", func() bool { return time.Since(last) > 3*shortWindow })
}

// publishAndForget has the sink events.> publish 1, 2 and 3 to streams that create makes, and
// leaves a stopped broker that does not know it.
func (s *site) publishAndForget(create func()) {
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", "1")
	s.emit("events.b", "2")
	s.emit("events.a", "3")
	s.stop()
	before := s.t.TempDir()
	must(s.t, os.CopyFS(before, os.DirFS(s.config.DataDir)))
	create()
	s.start()
	s.held(0, "")
	s.stop()
	s.config.DataDir = before
}

func TestSinkResumesFromItsStream(t *testing.T) {
	t.Parallel()
	renaming := eventStream
	renaming.SubjectTransform = &jetstream.SubjectTransformConfig{Source: "events.>", Destination: "stored.>"}
	unanswering := eventStream
	unanswering.NoAck = true
	for name, c := range map[string]struct {
		config jetstream.StreamConfig
		// lost is how many of the three never reached it, and others how many others publish since.
		lost, others int
	}{
		"all":          {config: eventStream},
		"some":         {config: eventStream, lost: 1},
		"under others": {config: eventStream, others: 200},
		"renamed":      {config: renaming, lost: 1, others: 3},
		"no_ack":       {config: unanswering, lost: 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			var stream jetstream.Stream
			s.publishAndForget(func() { stream = s.makeStream(forgetful(c.config)) })
			if c.lost > 0 {
				must(t, stream.DeleteMsg(s.ctx, 3))
			}
			for range c.others {
				s.publish("events.a", "")
			}
			s.forgets(stream)
			s.start()
			s.emit("events.a", "4")
			s.held(0, "")
			if got := s.tags(stream); !slices.Equal(got, []string{"1", "2", "3", "4"}) {
				t.Errorf("the stream has %q", got)
			}
		})
	}
}

// tags returns those of the messages that emit sent, as a stream holds them.
func (s *site) tags(stream jetstream.Stream) []string {
	tags := make([]string, s.state(stream).LastSeq)
	var readers errgroup.Group
	readers.SetLimit(64)
	for i := range tags {
		readers.Go(func() error {
			message, err := stream.GetMsg(s.ctx, uint64(i)+1)
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return nil
			}
			if err == nil {
				tags[i] = message.Header.Get("Tag")
			}
			return err
		})
	}
	must(s.t, readers.Wait())
	return slices.DeleteFunc(tags, func(tag string) bool { return tag == "" })
}

func TestSinkResumesOverTwoStreams(t *testing.T) {
	s := newSite(t)
	var a, b jetstream.Stream
	s.publishAndForget(func() {
		a = s.makeStream(forgetful(jetstream.StreamConfig{Name: "A", Subjects: []string{"events.a"}}))
		b = s.makeStream(forgetful(jetstream.StreamConfig{Name: "B", Subjects: []string{"events.b"}}))
	})
	must(t, a.DeleteMsg(s.ctx, 2))
	s.forgets(a)
	s.start()
	s.held(0, "")
	if got := slices.Concat(s.tags(a), s.tags(b)); !slices.Equal(got, []string{"1", "3", "2"}) {
		t.Errorf("the streams have %q", got)
	}
}

func TestSinkKeepsTheSpellingOfItsIDs(t *testing.T) {
	s := newSite(t)
	now := time.Now().Add(time.Hour)
	s.config.Clock = actors.NewManualClock(now)
	s.restart()
	stream := s.makeStream(eventStream)
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", "1")
	s.held(0, "")
	message, err := stream.GetMsg(s.ctx, 1)
	must(t, err)
	if got, want := message.Header.Get(messages.HeaderID), fmt.Sprint("parley.main.1.", now.UnixNano()); got != want {
		t.Errorf("the id is %s, want %s", got, want)
	}
}

func TestNoAckStreamThatCannotConfirm(t *testing.T) {
	s := newSite(t)
	config := eventStream
	config.NoAck = true
	config.Retention = jetstream.WorkQueuePolicy
	stream := s.makeStream(config)
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", "1")
	s.held(1, "turn no_ack off")
	s.expectStored(stream)

	must(t, s.streams.DeleteStream(s.ctx, config.Name))
	config.Retention = jetstream.LimitsPolicy
	config.MaxMsgSize = 1
	s.makeStream(config)
	s.held(1, "with no_ack does not say why")
	config.MaxMsgSize = 0
	stream = s.makeStream(config)
	s.held(0, "")
	s.expectStored(stream, "1")
}

// freezer is a dialer whose connection stands still from the write that holds a text, until thaw.
type freezer struct {
	net.Conn
	text   string
	frozen chan struct{}
	thaw   chan struct{}
	once   sync.Once
}

func (f *freezer) Dial(network, address string) (_ net.Conn, err error) {
	f.Conn, err = net.Dial(network, address)
	return f, err
}

func (f *freezer) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte(f.text)) {
		f.once.Do(func() {
			close(f.frozen)
			<-f.thaw
		})
	}
	return f.Conn.Write(data)
}

// shareJournal restarts the site's broker, empty, on a journal that others may lead too.
func (s *site) shareJournal(clients *nats.Conn) {
	options := serverOptions(s.t)
	options.MaxPayload = 32 << 20
	journal := &actors.OutsideJournal{Conn: s.connectTo(serve(s.t, options)), Node: "first", RiskUnsynced: true}
	s.stop()
	s.config = actors.Config{DataDir: s.t.TempDir(), NATS: clients, Journal: journal, Logger: s.config.Logger}
	s.start()
	s.t.Cleanup(s.stop)
	s.eventually("it leads", func() bool { return s.tryApply(`{"services":{"orders":{}}}`) == nil })
}

// startSecondLeader makes another broker on the shared journal the site's.
func (s *site) startSecondLeader() {
	journal := *s.config.Journal
	journal.Node = "second"
	s.config = actors.Config{DataDir: s.t.TempDir(), NATS: s.connect(), Journal: &journal, Logger: s.config.Logger}
	s.start()
}

func TestPublishOfAFrozenLeaderIsRefused(t *testing.T) {
	t.Parallel()
	for name, subjects := range map[string][]string{"alone": {"events.>"}, "with others": {"events.>", "audit"}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			stream := s.makeStream(forgetful(jetstream.StreamConfig{Name: "EVENTS", Subjects: subjects}))
			link := &freezer{text: "Tag: 2", frozen: make(chan struct{}), thaw: make(chan struct{})}
			thaw := sync.OnceFunc(func() { close(link.thaw) })
			defer thaw()
			s.shareJournal(s.connect(nats.SetCustomDialer(link)))
			s.apply(`{"sinks":["events.>"]}`)
			s.emit("events.a", "1", "2", "3")
			<-link.frozen

			former := s.broker
			s.startSecondLeader()
			s.holds(stream, 3)
			s.forgets(stream)
			attempts, err := s.conn.SubscribeSync("events.a")
			must(t, err)
			must(t, s.conn.Flush())
			thaw()
			_, err = attempts.NextMsgWithContext(s.ctx)
			must(t, err)
			must(t, former.Stop())
			s.emit("events.a", "4")
			s.held(0, "")
			s.expectStored(stream, "1", "2", "3", "4")
		})
	}
}

func TestFencedSinkAmongOtherPublishers(t *testing.T) {
	s := newSite(t)
	config := eventStream
	config.Storage = jetstream.MemoryStorage
	stream := s.makeStream(config)
	s.shareJournal(s.connect())
	s.apply(`{"sinks":["events.>"]}`)
	want := numbers(200)
	var others sync.WaitGroup
	done := make(chan struct{})
	others.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				_, _ = s.streams.Publish(s.ctx, "events.a", nil) // Only the sink's messages count.
			}
		}
	})
	s.emit("events.a", want...)
	s.held(0, "")
	close(done)
	others.Wait()
	if got := s.tags(stream); !slices.Equal(got, want) {
		t.Errorf("the stream has %q", got)
	}
}

// A republished message keeps its headers, so the next stream would take a condition for its own.
func TestSharedSinkIntoAStreamThatRepublishes(t *testing.T) {
	s := newSite(t)
	config := eventStream
	config.RePublish = &jetstream.RePublish{Source: "events.>", Destination: "copies.>"}
	s.makeStream(config)
	copies := s.makeStream(jetstream.StreamConfig{Name: "COPIES", Subjects: []string{"copies.>"}})
	s.publish("copies.other", "")
	s.shareJournal(s.connect())
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", "1", "2")
	s.holds(copies, 3)
}

func TestSharedSinkIntoAStreamThatRenames(t *testing.T) {
	s := newSite(t)
	stream := s.makeStream(jetstream.StreamConfig{
		Name: "EVENTS", Subjects: []string{"events.>", "audit"},
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: "events.>", Destination: "stored.>"},
	})
	attempts, err := s.conn.SubscribeSync("events.a")
	must(t, err)
	s.shareJournal(s.connect())
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", "1", "2", "3")
	s.held(0, "")
	s.expectStored(stream, "1", "2", "3")
	for _, want := range []string{"1", "2", "3"} {
		attempt, err := attempts.NextMsgWithContext(s.ctx)
		must(t, err)
		header := attempt.Header
		condition := header.Get(jetstream.ExpectedLastSeqHeader) + header.Get(jetstream.ExpectedLastMsgIDHeader)
		if attempt.Header.Get("Tag") != want || condition == "" {
			t.Fatalf("the attempt at %s has the headers %v", want, attempt.Header)
		}
	}
}
