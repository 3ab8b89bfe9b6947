package persistence_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/persistence"
)

var history = []string{"entry one", "entry two", "entry three", "entry four"}

// streamFile is the path of a file in JetStream's folder for the journal.
func (s *store) streamFile(elem ...string) string {
	return s.dir.Path("journal", "jetstream", "$G", "streams", streamName, filepath.Join(elem...))
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	content, err := os.ReadFile(filepath.Clean(path))
	check(t, err)
	check(t, os.WriteFile(path, change(content), 0o600))
}

func flip(text string) func([]byte) []byte {
	return func(block []byte) []byte {
		block[bytes.Index(block, []byte(text))] ^= 1
		return block
	}
}

// wantDamage checks that nothing past lastGood is served, and nothing is led.
func (s *store) wantDamage(lastGood persistence.Position) {
	s.t.Helper()
	var seen []string
	journal, err := s.open()
	if err == nil {
		_, err = journal.Lead(s.t.Context(), persistence.Cursor{}, collect(&seen))
	}
	damage, ok := errors.AsType[*persistence.DamageError](err)
	if !ok {
		s.t.Fatalf("got %v, want damage", err)
	}
	s.t.Log(damage)
	wantEqual(s.t, damage.LastGood.Position, lastGood)
	wantEqual(s.t, seen, history[:lastGood])
}

func TestADamagedBlockHalts(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name     string
		change   func([]byte) []byte
		lastGood persistence.Position
	}{
		{"flipped byte", flip("entry two"), 1},
		{"flipped byte in the last record", flip("entry four"), 3},
		{"cut tail", func(block []byte) []byte { return block[:len(block)-20] }, 3},
		{"emptied", func([]byte) []byte { return nil }, 0},
	} {
		// A clean stop leaves an index, which changes how JetStream recovers.
		for _, indexed := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, indexed %t", test.name, indexed), func(t *testing.T) {
				t.Parallel()
				s := newStore(t)
				s.write(history...)
				s.server.Stop()
				edit(t, s.streamFile("msgs", "1.blk"), test.change)
				if !indexed {
					check(t, os.Remove(s.streamFile("msgs", "index.db")))
				}
				s.start()
				s.wantDamage(test.lastGood)
			})
		}
	}
}

func TestAHalfWrittenAppendIsNoDamage(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	s.write("a")
	markBefore, err := os.ReadFile(s.markFile())
	check(t, err)
	s.write("never acknowledged")
	s.server.Stop()
	edit(t, s.markFile(), func([]byte) []byte { return markBefore })
	edit(t, s.streamFile("msgs", "1.blk"), func(block []byte) []byte { return block[:len(block)-20] })
	check(t, os.Remove(s.streamFile("msgs", "index.db")))
	s.start()
	s.write("b")
	wantEntries(t, s.journal(), "a", "b")
}

func TestADeletedStreamIsNotRecreated(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	s.write(history...)
	check(t, s.js.DeleteStream(t.Context(), streamName))
	s.wantDamage(0)
	edit(t, s.markFile(), func([]byte) []byte { return nil })
	s.wantDamage(0)
	_, err := s.js.Stream(t.Context(), streamName)
	wantError(t, err, jetstream.ErrStreamNotFound)
}

func TestAMissingStartHalts(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	s.write(history...)
	stream, err := s.js.Stream(t.Context(), streamName)
	check(t, err)
	check(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(3)))
	s.wantDamage(0)
}

func TestAForeignMessageHalts(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	s.write(history...)
	_, err := s.js.Publish(t.Context(), "$PARLEY.JOURNAL.main", []byte("hello"))
	check(t, err)
	s.wantDamage(4)
}

func TestAnotherHistoryHalts(t *testing.T) {
	t.Parallel()
	s, other := newStore(t), newStore(t)
	s.write(history...)
	other.write(history[:2]...)
	check(t, os.Rename(other.markFile(), s.markFile()))
	s.wantDamage(1)
}

func TestATornMarkDoesNotBrickTheStore(t *testing.T) {
	t.Parallel()
	for name, tear := range map[string]func([]byte) []byte{
		"first slot":  func(mark []byte) []byte { mark[3] ^= 1; return mark },
		"second slot": func(mark []byte) []byte { return mark[:len(mark)-5] },
		"both slots":  func(mark []byte) []byte { return make([]byte, len(mark)) },
		"empty":       func([]byte) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStore(t)
			s.write("a", "b")
			edit(t, s.markFile(), tear)
			s.write("c")
			wantEntries(t, s.journal(), "a", "b", "c")
		})
	}
}

// JetStream's own framing is not under a record's checksum, and some of it is believed unchecked.
func TestAFlipInAStoredSequenceHalts(t *testing.T) {
	t.Parallel()
	const sequenceOffset, sequenceBytes = 4, 8
	for offset := sequenceOffset; offset < sequenceOffset+sequenceBytes; offset++ {
		s := newStore(t)
		s.write(history...)
		s.server.Stop()
		edit(t, s.streamFile("msgs", "1.blk"), func(block []byte) []byte {
			// Past the epoch's record and two entries.
			message := block
			for range 3 {
				message = message[binary.LittleEndian.Uint32(message)&^(1<<31):]
			}
			message[offset] ^= 0x3f
			return block
		})
		s.start()
		s.wantDamage(2)
	}
}
