package relays

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages"
)

// readTwo returns a site whose source has read messages 1 and 2.
func readTwo(t *testing.T) (*site, jetstream.Stream) {
	s := newSite(t)
	stream := s.makeStream(webStream)
	s.apply(webSource)
	s.publish("web.a", "1", "2")
	s.expect("a:1", "a:2")
	return s, stream
}

func TestStreamMadeAnewWhileServing(t *testing.T) {
	s, _ := readTwo(t)
	must(t, s.streams.DeleteStream(s.ctx, "WEB"))
	s.until(func(status *messages.Status) bool {
		return strings.Contains(status.Sources[0].Problem, "does not exist")
	})
	s.makeStream(webStream)
	s.publish("web.a", "new")
	s.expect("a:new")
	s.expectDead("missed: stream WEB was made anew")
	s.until(func(status *messages.Status) bool { return status.Sources[0].Problem == "" })
	s.redriveAll(0)
}

func TestStreamMadeAnewAndLongerWhileDown(t *testing.T) {
	s, _ := readTwo(t)
	s.stop()
	must(t, s.streams.DeleteStream(s.ctx, "WEB"))
	s.makeStream(webStream)
	s.publish("web.a", "x", "y", "z")
	s.start()
	s.expect("a:x", "a:y", "a:z")
	s.expectDead("made anew")
}

func TestMessagesRemovedUnread(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*site, jetstream.Stream){
		"purged": func(s *site, stream jetstream.Stream) { must(s.t, stream.Purge(s.ctx)) },
		"aged": func(s *site, stream jetstream.Stream) {
			const maxAge = 100 * time.Millisecond
			s.makeStream(jetstream.StreamConfig{Name: "WEB", Subjects: webStream.Subjects, MaxAge: maxAge})
			for tick := time.Tick(10 * time.Millisecond); stream.CachedInfo().State.FirstSeq != 5; <-tick {
				_, err := stream.Info(s.ctx)
				must(s.t, err)
			}
			s.makeStream(webStream)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, stream := readTwo(t)
			s.stop()
			s.publish("web.a", "3", "4")
			remove(s, stream)
			s.start()
			s.expectDead("missed: messages 3 to 4 were removed")
			s.publish("web.a", "5")
			s.expect("a:5")
			s.expectDead("messages 3 to 4")
		})
	}
}

func TestGapShowsAtTheNextMessage(t *testing.T) {
	s, stream := readTwo(t)
	s.stop()
	s.publish("web.a", "3", "4", "5")
	must(t, errors.Join(stream.DeleteMsg(s.ctx, 3), stream.DeleteMsg(s.ctx, 5)))
	s.start()
	s.expect("a:4")
	s.publish("web.a", "6")
	s.expect("a:6")
	s.expectDead("messages 3 to 3", "messages 5 to 5")
}

func TestPurgeOfWhatWasReadIsNoLoss(t *testing.T) {
	s, stream := readTwo(t)
	must(t, stream.Purge(s.ctx))
	s.publish("web.a", "3")
	s.expect("a:3")
	must(t, stream.Purge(s.ctx))
	s.stop()
	s.start()
	s.publish("web.a", "4")
	s.expect("a:4")
	s.expectDead()
}

// backUp copies the files of the site's NATS, and returns what puts them back. The broker is down.
func (s *site) backUp() (restore func()) {
	copied := filepath.Join(s.t.TempDir(), "copy")
	offline := func(do func() error) {
		s.stopNATS()
		must(s.t, do())
		s.startNATS()
		s.reconnected()
	}
	offline(func() error { return os.CopyFS(copied, os.DirFS(s.options.StoreDir)) })
	return func() {
		offline(func() error {
			s.options.StoreDir = filepath.Join(s.t.TempDir(), "store")
			return os.CopyFS(s.options.StoreDir, os.DirFS(copied))
		})
	}
}

func (s *site) reconnected() {
	for _, conn := range []*nats.Conn{s.conn, s.config.NATS} {
		for conn.Flush() != nil {
			must(s.t, s.ctx.Err())
		}
	}
}

func TestStreamSetBackToACopy(t *testing.T) {
	s, _ := readTwo(t)
	s.stop()
	restore := s.backUp()
	s.start()
	s.publish("web.a", "3")
	s.expect("a:3")
	s.stop()
	restore()
	s.publish("web.a", "x", "y")
	s.start()
	s.expect("a:x", "a:y")
	s.expectDead("goes on at its message 3")
}

func TestStreamSetBackAfterAGap(t *testing.T) {
	s, stream := readTwo(t)
	s.stop()
	restore := s.backUp()
	s.publish("web.a", "3")
	must(t, stream.Purge(s.ctx))
	s.start()
	s.expectDead("messages 3 to 3")
	s.stop()
	restore()
	s.start()
	s.expectDead("messages 3 to 3", "goes on at its message 3")
	s.publish("web.a", "x")
	s.expect("a:x")
}

func TestStreamRestoredByTheNATSTool(t *testing.T) {
	s, _ := readTwo(t)
	backup := filepath.Join(t.TempDir(), "backup")
	s.stop()
	s.publish("web.a", "3")
	s.natsTool("stream", "backup", "WEB", backup, "--no-progress")
	must(t, s.streams.DeleteStream(s.ctx, "WEB"))
	s.natsTool("stream", "restore", backup, "--no-progress")
	s.start()
	s.expect("a:3")
	s.expectDead()

	must(t, s.streams.DeleteStream(s.ctx, "WEB"))
	s.natsTool("stream", "restore", backup, "--no-progress")
	s.publish("web.a", "4")
	s.expect("a:4")
	s.expectDead()

	must(t, s.streams.DeleteStream(s.ctx, "WEB"))
	s.natsTool("stream", "restore", backup, "--no-progress")
	s.expectDead("goes on at its message 4")
	s.publish("web.a", "x")
	s.expect("a:x")
}
