package embedded

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func TestTheServerNeedNotWaitUntilTheOverflowIsEmpty(t *testing.T) {
	early := bytes.Repeat([]byte("a"), 64*chunkBytes)
	late := bytes.Repeat([]byte("b"), chunkBytes)
	serverEnd, clientEnd := net.Pipe()
	var held atomic.Int64
	held.Store(int64(len(late)))
	go func() {
		written, _ := serverEnd.Write(late)
		held.Add(-int64(written))
		_ = serverEnd.Close()
	}()
	paced := &pacedConn{
		Conn: clientEnd, pacer: &pacer{Pacing: Pacing{Behind: func() bool { return false }}, limit: 2 * len(late)},
		held: func() int { return int(held.Load()) }, overflow: overflow{spool: &SmallSpool{Room: 2}},
	}
	paced.overflow.add(early)
	var read bytes.Buffer
	for read.Len() < len(early) {
		if _, err := io.CopyN(&read, paced, paceBytes); err != nil {
			t.Fatal(err)
		}
	}
	if paced.overflow.bytes != len(late) {
		t.Errorf("%d of %d bytes were taken from the server meanwhile", paced.overflow.bytes, len(late))
	}
	if _, err := io.Copy(&read, paced); err != nil || !bytes.Equal(read.Bytes(), append(early, late...)) {
		t.Errorf("the bytes are not those that were sent (%v)", err)
	}
}

// SmallSpool has room for a number of records.
type SmallSpool struct {
	Room    int
	mutex   sync.Mutex
	records [][]byte
}

func (s *SmallSpool) Add(head, body []byte) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.records) >= s.Room {
		return errors.New("no room")
	}
	s.records = append(s.records, slices.Concat(head, body))
	return nil
}

func (s *SmallSpool) Take() (records [][]byte, lost int, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	count := min(2, len(s.records))
	records = slices.Clone(s.records[:count])
	s.records = s.records[count:]
	return records, 0, nil
}

func (s *SmallSpool) Discard() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.records = nil
}

func TestAnOverflowKeepsItsOrderWhileItsSpoolFillsAndEmpties(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	spool := &SmallSpool{}
	waiting := overflow{spool: spool, maxBackBytes: 50}
	var added, read []byte
	for step := 0; step < 5000 || waiting.bytes > 0; step++ {
		spool.Room = step / 100 % 5
		if step < 5000 && !waiting.isFull() && random.IntN(2) == 0 {
			chunk := bytes.Repeat([]byte{byte(step)}, 1+random.IntN(10))
			added = append(added, chunk...)
			waiting.add(chunk)
			if len(spool.records) < spool.Room && waiting.backBytes > waiting.maxBackBytes/2 {
				t.Fatalf("%d bytes are in memory although the spool has room", waiting.backBytes)
			}
		} else if waiting.bytes > 0 {
			into := make([]byte, 1+random.IntN(10))
			count, err := waiting.read(into)
			if err != nil {
				t.Fatal(err)
			}
			read = append(read, into[:count]...)
		}
	}
	if !bytes.Equal(read, added) {
		t.Errorf("the %d bytes that were read are not the %d that were added", len(read), len(added))
	}
}

// AwaitHeldBelow returns when the server holds less than so many bytes for each of its connections.
func (s *Server) AwaitHeldBelow(ctx context.Context, bytes int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for looks := time.Tick(time.Millisecond); ctx.Err() == nil; <-looks {
		report, err := s.nats.Load().Connz(nil)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(report.Conns, func(c *server.ConnInfo) bool { return c.Pending >= bytes }) {
			return nil
		}
	}
	return ctx.Err()
}
