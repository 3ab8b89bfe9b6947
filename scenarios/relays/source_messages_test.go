package relays

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages"
)

func (s *site) restart() {
	s.stop()
	s.start()
}

func (s *site) reached(sequence uint64) {
	s.t.Helper()
	s.until(func(status *messages.Status) bool { return status.Sources[0].Sequence == sequence })
}

// directStream answers gets directly, where the library takes a Status header for an error too.
var directStream = jetstream.StreamConfig{Name: "WEB", Subjects: webStream.Subjects, AllowDirect: true}

func TestStatusHeaderIsAnApplications(t *testing.T) {
	s := newSite(t)
	s.makeStream(directStream)
	s.apply(webSource)
	for _, status := range []string{"paid", "100", "404", "408", "409", "503"} {
		s.publishWith("web.a", nats.Header{"Status": {status}}, "")
		if _, message := s.take(); message.Headers["Status"] != status {
			t.Fatalf("got %+v, want the status %s", message, status)
		}
	}
	s.restart()
	s.publish("web.a", "next")
	s.expect("a:next")
	s.expectDead()
}

// publishRaw sends headers as they are, which the Go client would mend.
func (s *site) publishRaw(subject, headers, body string) {
	conn, err := net.Dial("tcp", s.nats.Addr().String())
	must(s.t, err)
	defer func() { must(s.t, conn.Close()) }()
	headers = "NATS/1.0\r\n" + headers + "\r\n\r\n"
	_, err = fmt.Fprintf(conn, "CONNECT {\"headers\":true}\r\nHPUB %s %d %d\r\n%s%s\r\nPING\r\n",
		subject, len(headers), len(headers)+len(body), headers, body)
	must(s.t, err)
	for lines := bufio.NewScanner(conn); lines.Text() != "PONG"; {
		if !lines.Scan() {
			s.t.Fatal("NATS closed the connection")
		}
	}
}

func TestUnreadableHeadersAtTheCursor(t *testing.T) {
	s := newSite(t)
	s.apply(webSource)
	s.publishRaw("web.a", "Nats-Msg-Id: 1\r\nNote: a blank\r\n\r\nline\r\nParley-Type: order", "1")
	s.publishRaw("web.a", "Note: two\r\nlines", "2")
	s.reached(2)
	s.restart()
	s.publishWith("web.a", nats.Header{"Nats-Msg-Id": {"3"}, "Nats-Expected-Stream": {"WEB"}}, "3")
	if _, message := s.take(); string(message.Bytes()) != "3" || len(message.Headers) != 0 {
		t.Errorf("got %+v", message)
	}
	s.expectDead("line break", "line break")
}

func TestMessageAboveALoweredMaxPayload(t *testing.T) {
	const size = 9 << 20
	s := newSite(t, func(o *server.Options) { o.MaxPayload = size })
	s.makeStream(webStream)
	s.publish("web.a", "1", strings.Repeat("x", size), "3")
	s.stop()
	s.stopNATS()
	s.options.MaxPayload = 1 << 20
	s.startNATS()
	s.reconnected()
	s.start()
	s.apply(webSource)
	s.expect("a:1", "a:3")
	s.expectDead("too_large")
}

func TestDeleteMarkerIsNotDelivered(t *testing.T) {
	s := newSite(t)
	config := webStream
	config.SubjectDeleteMarkerTTL = time.Hour
	s.makeStream(config)
	s.apply(webSource)
	s.publish("web.a", "1")
	s.expect("a:1")
	// The limit holds only until the marker is read, so that no message expires before the source has it.
	aging := config
	aging.MaxAge = time.Second
	s.makeStream(aging)
	s.reached(2)
	s.makeStream(config)
	s.publish("web.a", "3")
	s.expect("a:3")
	s.expectDead()
}

func TestScheduledMessageComesOnce(t *testing.T) {
	s := newSite(t)
	config := webStream
	config.AllowMsgSchedules = true
	stream := s.makeStream(config)
	s.apply(webSource)
	schedule := func(at time.Time, body string) {
		when := "@at " + at.UTC().Format(time.RFC3339)
		s.publishWith("web.later", nats.Header{"Nats-Schedule": {when}, "Nats-Schedule-Target": {"web.a"}}, body)
	}
	schedule(time.Now().Add(time.Hour), "replaced")
	s.reached(1)

	// This definition is gone before the source can read it.
	s.stop()
	schedule(time.Now(), "due")
	s.eventually("it has fired", func() bool { return s.state(stream).FirstSeq == 3 })
	s.start()
	s.publish("web.a", "next")
	s.expect("a:due", "a:next")
	s.expectDead()
}

func TestGapsOfAFilteredMirrorAreNoLoss(t *testing.T) {
	t.Parallel()
	for name, mirror := range map[string]*jetstream.StreamSource{
		"filter":    {Name: "WEB", FilterSubject: "web.a"},
		"transform": {Name: "WEB", SubjectTransforms: []jetstream.SubjectTransformConfig{{Source: "web.a"}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.makeStream(webStream)
			copied := s.makeStream(jetstream.StreamConfig{Name: "COPY", Mirror: mirror})
			s.apply(`{"sources":{"copy":{"stream":"COPY","to":"orders","group_token":2}}}`)
			s.restart()
			s.stop()
			for _, body := range []string{"1", "2"} {
				s.publish("web.b", "other")
				s.publish("web.a", body)
			}
			s.holds(copied, 2)
			s.start()
			s.expect("a:1", "a:2")
			s.expectDead()
		})
	}
}
