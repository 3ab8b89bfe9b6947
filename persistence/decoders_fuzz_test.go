package persistence

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
)

// sealedParts is one snapshot with good checksums, which would otherwise hide the decoders.
type sealedParts struct {
	Contents
	contents [][]byte
}

func (sealedParts) SnapshotNames(context.Context) ([]string, error) { return []string{"s"}, nil }

func (s sealedParts) Part(_ context.Context, name string, part int) ([]byte, error) {
	if part >= len(s.contents) {
		return nil, ErrAbsent
	}
	return sealPart(name, part, s.contents[part]), nil
}

func exampleSnapshot() (manifest, part []byte) {
	snapshot := &Snapshot{parts: [sections]int{1, 0}}
	return snapshot.encodeManifest(), s2.Encode(nil, appendEntry(nil, bytes.Repeat([]byte("entry"), 9)))
}

func readSnapshots(ctx context.Context, contents Contents) error {
	reader := NewReader(contents, "", nil)
	whole, _, err := reader.Snapshots(ctx)
	for _, snapshot := range whole {
		for section := range sections {
			err = errors.Join(err, reader.ReadSnapshot(ctx, snapshot, section, func([][]byte) error { return nil }))
		}
	}
	return err
}

func FuzzSnapshot(f *testing.F) {
	manifest, part := exampleSnapshot()
	f.Add(manifest, part)
	f.Fuzz(func(t *testing.T, manifest, part []byte) {
		err := readSnapshots(t.Context(), sealedParts{contents: [][]byte{manifest, part}})
		if err != nil && !errors.Is(err, ErrBadSnapshot) {
			t.Fatalf("%v would not make a start fall back to the snapshot before", err)
		}
		snapshot, err := decodeManifest("s", manifest)
		if err == nil && !bytes.Equal(snapshot.encodeManifest(), manifest) {
			t.Fatalf("the manifest reads as %+v, which is written otherwise", snapshot)
		}
	})
}

func TestAPartThatClaimsGigabytesIsRefused(t *testing.T) {
	t.Parallel()
	manifest, _ := exampleSnapshot()
	parts := sealedParts{contents: [][]byte{manifest, binary.AppendUvarint(nil, 2<<30)}}
	if err := readSnapshots(t.Context(), parts); !errors.Is(err, ErrBadSnapshot) {
		t.Fatalf("got %v", err)
	}
}

func FuzzBackup(f *testing.F) {
	record, _ := new(encoder).encode(Cursor{}, 1, 1, batchOf([][]byte{[]byte("entry")}))
	manifest, part := exampleSnapshot()
	manifest, part = sealPart("s", 0, manifest), sealPart("s", 1, part)
	table := binary.AppendUvarint(append(appendEntry([]byte{formatVersion}, []byte("main")), 1), uint64(len(record))<<1)
	for number, data := range [][]byte{manifest, part} {
		table = appendEntry(append(binary.AppendUvarint(table, uint64(len(data))<<1|1), byte(number)), []byte("s"))
	}
	f.Add(slices.Concat(record, manifest, part), table, int64(0))
	path := filepath.Join(f.TempDir(), "backup")
	f.Fuzz(func(t *testing.T, body, table []byte, lengthError int64) {
		table, _ = seal(bytes.Clone(table))
		file := slices.Concat([]byte(BackupMagic), body, table)
		file = binary.LittleEndian.AppendUint64(file, uint64(int64(len(table))+lengthError))
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		backup, err := OpenBackup(path)
		if err != nil {
			return
		}
		defer func() { _ = backup.Close() }()
		_, err = NewReader(backup, "", nil).Read(t.Context(), Cursor{}, func(got Record) error {
			if !bytes.Contains(body, got.Stored) {
				t.Errorf("the record %q is not in the file", got.Stored)
			}
			return nil
		})
		for _, err := range []error{err, readSnapshots(t.Context(), backup)} {
			_, damaged := errors.AsType[*DamageError](err)
			known := errors.Is(err, ErrBadSnapshot) || errors.Is(err, ErrTrimmed) || errors.Is(err, ErrUnknownFormat)
			if err != nil && !damaged && !known {
				t.Fatalf("a good table leads to %v", err)
			}
		}
	})
}
