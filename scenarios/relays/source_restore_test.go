package relays

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages"
)

// restore is a stream on its way back into NATS, at the test's pace.
type restore struct {
	*site
	subject string
	unsent  []byte
}

// beginRestore replaces stream WEB by a backup of it, of which it sends nothing yet.
func (s *site) beginRestore(backup string) *restore {
	s.t.Helper()
	request, err := os.ReadFile(filepath.Join(backup, "backup.json"))
	must(s.t, err)
	archives, err := filepath.Glob(filepath.Join(backup, "*.s2"))
	must(s.t, err)
	archive, err := os.ReadFile(archives[0])
	must(s.t, err)
	must(s.t, s.streams.DeleteStream(s.ctx, "WEB"))
	answer, err := s.conn.RequestWithContext(s.ctx, jetstream.DefaultAPIPrefix+"STREAM.RESTORE.WEB", request)
	must(s.t, err)
	var begun struct {
		Subject string `json:"deliver_subject"`
	}
	must(s.t, json.Unmarshal(answer.Data, &begun))
	return &restore{site: s, subject: begun.Subject, unsent: archive}
}

// send passes on the next bytes. None at all end the restore.
func (r *restore) send(size int) {
	r.t.Helper()
	answer, err := r.conn.RequestWithContext(r.ctx, r.subject, r.unsent[:size])
	must(r.t, err)
	if strings.Contains(string(answer.Data), `"error"`) {
		r.t.Fatalf("the restore has failed: %s", answer.Data)
	}
	r.unsent = r.unsent[size:]
}

func (r *restore) sendAllBut(size int) {
	r.t.Helper()
	const chunkBytes = 64 << 10
	for len(r.unsent) > size {
		r.send(min(chunkBytes, len(r.unsent)-size))
	}
}

func TestNothingIsReadTwiceFromAStreamThatIsBeingRestored(t *testing.T) {
	s, _ := readTwo(t)
	// A backup is compressed in blocks of 1 MiB, and NATS stores the messages of each as it comes.
	for range 40 {
		random := make([]byte, 50_000)
		_, _ = rand.Read(random) // It never fails.
		s.publish("web.a", fmt.Sprintf("%x", random))
		s.take()
	}
	backup := filepath.Join(t.TempDir(), "backup")
	s.natsTool("stream", "backup", "WEB", backup, "--no-progress")

	r := s.beginRestore(backup)
	r.sendAllBut(len(r.unsent) / 2)
	s.until(func(status *messages.Status) bool {
		r.send(1) // NATS gives up a restore that stands still.
		return status.DeadLetters > 0 || strings.Contains(status.Sources[0].Problem, "its restore")
	})
	r.sendAllBut(0)
	r.send(0)

	s.publish("web.a", "new")
	if _, message := s.take(); string(message.Bytes()) != "new" {
		t.Fatalf("an old message has come again: %.20s", message.Bytes())
	}
	s.expectDead()
}
