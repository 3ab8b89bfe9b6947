package relays

import (
	"bytes"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages"
)

// A crash would repeat all that is stored but not recorded, if the stream no longer held it.
func TestSinkRunsAheadOnlyIntoAStreamThatKeepsItsMessages(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config jetstream.StreamConfig
		keeps  bool
	}{
		"no limits": {keeps: true},
		"a week":    {config: jetstream.StreamConfig{MaxAge: 7 * 24 * time.Hour}, keeps: true},
		"refuses when full": {
			config: jetstream.StreamConfig{MaxMsgs: 5000, Discard: jetstream.DiscardNew}, keeps: true,
		},
		"a work queue":      {config: jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy}},
		"an hour":           {config: jetstream.StreamConfig{MaxAge: time.Hour}},
		"a count":           {config: jetstream.StreamConfig{MaxMsgs: 5000}},
		"a size":            {config: jetstream.StreamConfig{MaxBytes: 1 << 20}},
		"a subject's count": {config: jetstream.StreamConfig{MaxMsgsPerSubject: 5000}},
		"memory":            {config: jetstream.StreamConfig{Storage: jetstream.MemoryStorage}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			unrecorded := s.withholdLast()
			s.apply(`{"sinks":["events.>"]}`)
			// The second stream is first met in a page that was read for the first.
			s.emit("events.a", backlog[:300]...)
			s.emit("events.b", backlog...)
			c.config.Name = "B"
			c.config.Subjects = []string{"events.b"}
			second := s.makeStream(c.config)
			s.makeStream(jetstream.StreamConfig{Name: "A", Subjects: []string{"events.a"}})
			count := unrecorded()
			if (count > messages.SweepStep) != c.keeps {
				t.Errorf("%d messages were sent and not recorded", count)
			}
			s.held(0, "")
			s.expectTags(second, backlog)
		})
	}
}

func TestSinkStopsRunningAheadWhenItsStreamGetsALimit(t *testing.T) {
	s := newSite(t)
	unrecorded := s.withholdLast()
	s.makeStream(eventStream)
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", "first")
	s.held(0, "")
	limited := eventStream
	limited.MaxAge = time.Hour
	s.makeStream(limited)
	changed := time.Now()
	s.eventually("the sink would look again", func() bool { return time.Since(changed) > time.Second })
	s.emit("events.a", backlog...)
	count := unrecorded()
	if count > messages.SweepStep {
		t.Errorf("%d messages were sent and not recorded", count)
	}
	s.held(0, "")
}

// backlog is more than two of a sink's smaller pages, and ends with the tag that a meddler looks for.
var backlog = append(slices.Repeat([]string{"early"}, 600), midWindow)

// withholdLast returns a function that tells the sink's depth when it has sent the last of the backlog.
func (s *site) withholdLast() (unrecorded func() int) {
	withheld := make(chan func(), 1)
	s.meddleWith(func(publish []byte, link net.Conn) []byte {
		withheld <- func() {
			_, err := link.Write(publish)
			must(s.t, err)
		}
		return nil
	})
	return func() int {
		select {
		case send := <-withheld:
			defer send()
		case <-s.ctx.Done():
			s.t.Fatal("the last was never sent")
		}
		return s.until(func(*messages.Status) bool { return true }).Sinks[0].Depth
	}
}

// expectSentAlone checks that no message of a stream came in a window.
func (s *site) expectSentAlone(stream jetstream.Stream) {
	s.t.Helper()
	for sequence := range s.state(stream).LastSeq {
		message, err := stream.GetMsg(s.ctx, sequence+1)
		must(s.t, err)
		if message.Header.Get(jetstream.ExpectedLastMsgIDHeader) != "" {
			s.t.Fatalf("message %s has the headers %v", message.Data, message.Header)
		}
	}
}

// Once they are read, nothing tells which messages of a window without answers were stored.
func TestStreamThatRemovesWhatIsReadGetsOneAtATime(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.WorkQueuePolicy, jetstream.InterestPolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			s := newSite(t)
			config := eventStream
			config.Retention = retention
			stream := s.makeStream(config)
			_, err := stream.CreateConsumer(s.ctx, jetstream.ConsumerConfig{Durable: "reader"})
			must(t, err)
			s.apply(`{"sinks":["events.>"]}`)
			s.emit("events.a", numbers(20)...)
			s.held(0, "")
			s.expectTags(stream, numbers(20))
			s.expectSentAlone(stream)
		})
	}
}

// rival is a dialer on whose connection another's message comes just before each that expects a sequence.
type rival struct{ net.Conn }

func (rival) Dial(network, address string) (net.Conn, error) {
	link, err := net.Dial(network, address)
	return rival{link}, err
}

func (r rival) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte(jetstream.ExpectedLastSeqHeader)) ||
		bytes.Contains(data, []byte(jetstream.ExpectedLastSubjSeqHeader)) {
		if _, err := r.Conn.Write([]byte("PUB events.a 0\r\n\r\n")); err != nil {
			return 0, err
		}
	}
	return r.Conn.Write(data)
}

// A leader that froze would repeat all that follows a message without a condition.
func TestSharedSinkThatDropsItsConditionSendsOneAtATime(t *testing.T) {
	s := newSite(t)
	stream := s.makeStream(eventStream)
	s.shareJournal(s.connect(nats.SetCustomDialer(rival{})))
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", numbers(20)...)
	s.held(0, "")
	s.expectTags(stream, numbers(20))
	s.expectSentAlone(stream)
}

func TestDuplicateWithoutASequenceIsNoConfirmation(t *testing.T) {
	s := newSite(t)
	stream := s.makeStream(eventStream)
	s.meddleWith(func(publish []byte, _ net.Conn) []byte {
		replyTo := strings.Fields(string(publish))[2]
		if err := s.conn.Publish(replyTo, []byte(`{"stream":"EVENTS","seq":0,"duplicate":true}`)); err != nil {
			t.Error(err)
		}
		return nil
	})
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", midWindow)
	s.held(0, "")
	s.expectTags(stream, []string{midWindow})
}
