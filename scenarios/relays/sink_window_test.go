package relays

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages"
)

// By the message with this tag, a sink with a backlog has many on their way at once.
const midWindow = "150"

func numbers(count int) (spelled []string) {
	for i := range count {
		spelled = append(spelled, strconv.Itoa(i))
	}
	return spelled
}

func (s *site) expectTags(stream jetstream.Stream, want []string) {
	s.t.Helper()
	if got := s.tags(stream); !slices.Equal(got, want) {
		s.t.Errorf("the stream has %q", got)
	}
}

// meddler is a dialer whose connections let a test replace the first publish with the tag midWindow.
type meddler struct {
	t *testing.T
	// replace is called once all before that publish has been sent, and returns what to send instead.
	replace func(publish []byte, link net.Conn) []byte
	once    sync.Once
}

func (m *meddler) Dial(network, address string) (net.Conn, error) {
	link, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	written, writer := io.Pipe()
	go func() { _ = written.CloseWithError(m.forward(bufio.NewReader(written), link)) }()
	m.t.Cleanup(func() { _ = writer.Close() })
	return pipedConn{link, writer}, nil
}

func (m *meddler) forward(written *bufio.Reader, link net.Conn) error {
	for {
		command, err := written.ReadBytes('\n')
		if err != nil {
			return err
		}
		if words := strings.Fields(string(command)); words[0] == "PUB" || words[0] == "HPUB" {
			size, _ := strconv.Atoi(words[len(words)-1])
			payload := make([]byte, size+len("\r\n"))
			if _, err := io.ReadFull(written, payload); err != nil {
				return err
			}
			command = append(command, payload...)
		}
		if bytes.Contains(command, []byte("Tag: "+midWindow+"\r\n")) {
			m.once.Do(func() { command = m.replace(command, link) })
		}
		if _, err := link.Write(command); err != nil {
			return err
		}
	}
}

type pipedConn struct {
	net.Conn
	writer io.Writer
}

func (c pipedConn) Write(data []byte) (int, error) { return c.writer.Write(data) }

// meddleWith restarts the broker on a meddler's connection.
func (s *site) meddleWith(replace func(publish []byte, link net.Conn) []byte) {
	s.stop()
	s.config.NATS = s.connect(nats.SetCustomDialer(&meddler{t: s.t, replace: replace}))
	s.start()
}

// newClusterSite returns a site on three servers, and a stream of events that each has a copy of.
func newClusterSite(t *testing.T, atomic bool) (*site, jetstream.Stream) {
	var others []*server.Server
	s := newSite(t, joinCluster(t, 3, &others))
	s.awaitCluster(others)
	config := eventStream
	config.Replicas = 3
	config.AllowAtomicPublish = atomic
	return s, s.makeStream(config)
}

func TestFaultInTheMiddleOfAWindow(t *testing.T) {
	t.Parallel()
	const stranger = "PUB events.a 0\r\n\r\n"
	faults := map[string]func(publish []byte, link net.Conn) []byte{
		"another publisher breaks in": func(publish []byte, _ net.Conn) []byte {
			return append([]byte(stranger), publish...)
		},
		// The next message finds the sequence that it would have expected.
		"another's message takes the place of a lost one": func([]byte, net.Conn) []byte { return []byte(stranger) },
		"the connection breaks": func(_ []byte, link net.Conn) []byte {
			_ = link.Close()
			return nil
		},
	}
	streams := map[string]func(*testing.T) (*site, jetstream.Stream){
		"one replica": func(t *testing.T) (*site, jetstream.Stream) {
			s := newSite(t)
			return s, s.makeStream(eventStream)
		},
		"a short duplicate window": func(t *testing.T) (*site, jetstream.Stream) {
			s := newSite(t)
			return s, s.makeStream(forgetful(eventStream))
		},
		"three replicas and batches": func(t *testing.T) (*site, jetstream.Stream) { return newClusterSite(t, true) },
	}
	for faultName, fault := range faults {
		for streamName, setUp := range streams {
			t.Run(faultName+", "+streamName, func(t *testing.T) {
				s, stream := setUp(t)
				s.meddleWith(func(publish []byte, link net.Conn) []byte {
					if !bytes.Contains(publish, []byte(jetstream.ExpectedLastMsgIDHeader)) &&
						!bytes.Contains(publish, []byte(server.JSBatchId)) {
						t.Errorf("it was sent alone: %s", publish)
					}
					return fault(publish, link)
				})
				s.apply(`{"sinks":["events.>"]}`)
				s.emit("events.a", numbers(300)...)
				s.eventually("the last is stored", func() bool {
					last, err := stream.GetLastMsgForSubject(s.ctx, "events.a")
					return err == nil && string(last.Data) == "299"
				})
				s.expectTags(stream, numbers(300))
			})
		}
	}
}

func TestRefusalInTheMiddleOfAWindow(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			var s *site
			config := eventStream
			if replicas == 1 {
				s = newSite(t)
			} else {
				var stream jetstream.Stream
				s, stream = newClusterSite(t, true)
				config = stream.CachedInfo().Config
			}
			config.MaxMsgSize = 500
			stream := s.makeStream(config)
			s.apply(`{"sinks":["events.>"]}`)
			tags := numbers(200)
			s.emit("events.a", slices.Insert(slices.Clone(tags), 150, strings.Repeat("x", 500))...)
			s.held(51, "exceeds maximum")
			s.expectTags(stream, tags[:150])
			_, err := s.admin.Skip(s.ctx, messages.Skip{Sink: "events.>"})
			must(t, err)
			s.held(0, "")
			s.expectTags(stream, tags)
		})
	}
}

func TestStreamLeaderChangesInTheMiddleOfAWindow(t *testing.T) {
	t.Parallel()
	for _, atomic := range []bool{true, false} {
		t.Run(fmt.Sprint("batches ", atomic), func(t *testing.T) {
			s, stream := newClusterSite(t, atomic)
			s.meddleWith(func(publish []byte, _ net.Conn) []byte {
				if _, err := s.conn.Request("$JS.API.STREAM.LEADER.STEPDOWN.EVENTS", nil, patience); err != nil {
					t.Error(err)
				}
				return publish
			})
			s.apply(`{"sinks":["events.>"]}`)
			s.emit("events.a", numbers(300)...)
			s.held(0, "")
			s.expectTags(stream, numbers(300))
		})
	}
}

// The broker starts again from before it had published any, and the stream has forgotten their ids.
func TestCrashInTheMiddleOfAWindow(t *testing.T) {
	s := newSite(t)
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", numbers(300)...)
	s.stop()
	before := t.TempDir()
	must(t, os.CopyFS(before, os.DirFS(s.config.DataDir)))
	config := forgetful(eventStream)
	config.MaxMsgs = 150
	config.Discard = jetstream.DiscardNew
	stream := s.makeStream(config)
	s.start()
	s.held(150, "maximum messages")
	s.stop()

	s.config.DataDir = before
	s.makeStream(forgetful(eventStream))
	s.forgets(stream)
	s.start()
	s.held(0, "")
	s.expectTags(stream, numbers(300))
}

func TestLeaderFreezesInTheMiddleOfAWindow(t *testing.T) {
	s := newSite(t)
	stream := s.makeStream(forgetful(eventStream))
	frozen := make(chan struct{})
	thawed := make(chan struct{})
	thaw := sync.OnceFunc(func() { close(thawed) })
	defer thaw()
	s.shareJournal(s.connect(nats.SetCustomDialer(&meddler{t: t, replace: func(publish []byte, _ net.Conn) []byte {
		close(frozen)
		<-thawed
		return publish
	}})))
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", numbers(300)...)
	<-frozen

	former := s.broker
	s.startSecondLeader()
	s.holds(stream, 300)
	s.forgets(stream)
	attempts, err := s.conn.SubscribeSync("events.a")
	must(t, err)
	must(t, s.conn.Flush())
	thaw()
	_, err = attempts.NextMsgWithContext(s.ctx)
	must(t, err)
	must(t, former.Stop())
	s.emit("events.a", "300")
	s.held(0, "")
	s.expectTags(stream, numbers(301))
}

// More wait than the sink reads at once, and their subjects take turns between two streams.
func TestLongBacklogOverTwoStreams(t *testing.T) {
	s := newSite(t)
	s.apply(`{"sinks":["events.>"]}`)
	tags := numbers(6000)
	s.emit("events.a", tags[:3000]...)
	s.emit("events.b", tags[3000:3010]...)
	s.emit("events.a", tags[3010:]...)
	a := s.makeStream(jetstream.StreamConfig{Name: "A", Subjects: []string{"events.a"}})
	s.held(3000, `no stream takes subject "events.b"`)
	b := s.makeStream(jetstream.StreamConfig{Name: "B", Subjects: []string{"events.b"}})
	s.held(0, "")
	s.expectTags(a, slices.Concat(tags[:3000], tags[3010:]))
	s.expectTags(b, tags[3000:3010])
}
