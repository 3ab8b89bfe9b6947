package embedded

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

const testStream, storedMessages, firstKept = "S", 12, 9

// payload is random, and the same each time for a sequence.
func payload(sequence uint64) []byte {
	content := make([]byte, 200)
	_, _ = rand.NewChaCha8([32]byte{byte(sequence)}).Read(content)
	return content
}

func streamOf(t *testing.T, s *Server) (jetstream.JetStream, jetstream.Stream) {
	t.Helper()
	streams, err := s.JetStream()
	check(t, err)
	stream, err := streams.CreateStream(t.Context(), jetstream.StreamConfig{Name: testStream})
	check(t, err)
	return streams, stream
}

// purgedStore leaves a directory as a build that does not erase does, and returns its one block.
func purgedStore(t *testing.T) (*Directory, block) {
	t.Helper()
	dir := newDirectory(t)
	s, err := InspectJournal(dir, quiet)
	check(t, err)
	defer s.Stop()
	streams, stream := streamOf(t, s)
	for sequence := uint64(1); sequence <= storedMessages; sequence++ {
		// Records have headers, and the parts of snapshots have none.
		var options []jetstream.PublishOpt
		if sequence%2 == 0 {
			options = append(options, jetstream.WithExpectLastSequence(sequence-1))
		}
		_, err := streams.Publish(t.Context(), testStream, payload(sequence), options...)
		check(t, err)
	}
	check(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(firstKept)))
	return dir, block{s.streamBlocks(testStream), 1}
}

func onDisk(t *testing.T, dir *Directory) (sequences []uint64) {
	t.Helper()
	var all []byte
	check(t, filepath.WalkDir(dir.Path(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name() != lockFile {
			var content []byte
			content, err = os.ReadFile(path)
			all = append(all, content...)
		}
		return ignoreAbsence(err)
	}))
	for sequence := uint64(1); sequence <= storedMessages; sequence++ {
		if bytes.Contains(all, payload(sequence)[:16]) || bytes.Contains(all, payload(sequence)[184:]) {
			sequences = append(sequences, sequence)
		}
	}
	return sequences
}

// wantOnlyKept starts the server, which has to erase what was purged and serve the rest.
func wantOnlyKept(t *testing.T, dir *Directory) {
	t.Helper()
	s, err := StartJournal(dir, quiet)
	check(t, err)
	defer s.Stop()
	check(t, s.Erase(t.Context()))
	kept := []uint64{9, 10, 11, 12}
	if found := onDisk(t, dir); !slices.Equal(found, kept) {
		t.Fatalf("the files hold messages %v, want %v", found, kept)
	}
	_, stream := streamOf(t, s)
	if state := stream.CachedInfo().State; state.FirstSeq != firstKept || state.Msgs != uint64(len(kept)) {
		t.Fatalf("the stream is %+v", state)
	}
	for _, sequence := range kept {
		stored, err := stream.GetMsg(t.Context(), sequence)
		if err != nil || !bytes.Equal(stored.Data, payload(sequence)) {
			t.Fatalf("message %d is lost or altered: %v", sequence, err)
		}
	}
}

func dropIndex(t *testing.T, b block) {
	t.Helper()
	check(t, os.RemoveAll(filepath.Join(b.folder, "index.db")))
}

func TestAStartErasesWhatAPurgeHasLeft(t *testing.T) {
	t.Parallel()
	dir, b := purgedStore(t)
	if found := onDisk(t, dir); len(found) != storedMessages {
		t.Fatalf("the purge has left only %v, so this test shows nothing", found)
	}
	content, err := os.ReadFile(b.path())
	check(t, err)
	for _, temp := range []string{"1.blk.tmp", "1.new"} {
		check(t, os.WriteFile(filepath.Join(b.folder, temp), content, 0o600))
	}
	wantOnlyKept(t, dir)
	wantOnlyKept(t, dir)
	// Without its index JetStream checks every message, the erased ones too.
	dropIndex(t, b)
	wantOnlyKept(t, dir)
}

func TestACrashWhileErasingCostsNoMessage(t *testing.T) {
	t.Parallel()
	dir, b := purgedStore(t)
	before, err := os.ReadFile(b.path())
	check(t, err)
	wantOnlyKept(t, dir)
	after, err := os.ReadFile(b.path())
	check(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	for range 12 {
		// A disk may have written any of the sectors. These are smaller, to tear headers too.
		const sectorBytes = 16
		torn := slices.Clone(before)
		for at := 0; at+sectorBytes < len(torn); at += sectorBytes {
			if random.IntN(2) == 0 {
				copy(torn[at:at+sectorBytes], after[at:])
			}
		}
		check(t, erasure{store: dir.Path(JournalFolder), block: b, before: firstKept}.note())
		check(t, os.WriteFile(b.path(), torn, 0o600))
		dropIndex(t, b)
		wantOnlyKept(t, dir)
	}
}

func TestAMessageWithADamagedSequenceIsNotErased(t *testing.T) {
	t.Parallel()
	dir, b := purgedStore(t)
	file, err := os.OpenFile(b.path(), os.O_RDWR, 0)
	check(t, err)
	check(t, eachSlot(file, func(at slot) bool {
		if at.sequence == firstKept {
			_, err = file.WriteAt([]byte{1}, at.offset+sequenceOffset)
		}
		return true
	}))
	check(t, err)
	check(t, file.Close())
	erasing := erasure{store: dir.Path(JournalFolder), block: b, before: firstKept}
	_, err = erasing.run(func() uint64 { return firstKept })
	wantErrorWith(t, err, "damaged")
	if found := onDisk(t, dir); !slices.Equal(found, []uint64{9, 10, 11, 12}) {
		t.Errorf("the files hold messages %v", found)
	}
}
