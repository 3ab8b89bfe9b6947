package persistence

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"testing"
)

var exampleStart = Cursor{Sequence: 7, Position: 9, Epoch: 2, Checksum: 0x0a0b0c0d}

// exampleFields is what the example record holds between its format and its checksum.
const exampleFields = "0d0c0b0a" + "0300000000000000" + "8877665544332211" + "0a00000000000000" + "00" + "026869" + "00"

func exampleRecord() ([]byte, Cursor) {
	return new(encoder).encode(exampleStart, 3, 0x1122334455667788, batchOf([][]byte{[]byte("hi"), nil}))
}

func TestFormatFiveDoesNotChange(t *testing.T) {
	t.Parallel()
	record, end := exampleRecord()
	for _, test := range []struct {
		got  []byte
		want string
	}{
		{record, "05" + exampleFields + "9983f2ed"},
		{
			encodeSlot(nil, end),
			"05" + "0800000000000000" + "0b00000000000000" + "0300000000000000" + "9983f2ed" + "b4092114",
		},
	} {
		if got := hex.EncodeToString(test.got); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}

func TestEarlierFormatsAreStillRead(t *testing.T) {
	t.Parallel()
	for text, checksum := range map[string]uint32{
		"01" + exampleFields + "2cdacc13": 0x13ccda2c,
		"02" + exampleFields + "5f46d190": 0x90d1465f,
		"03" + exampleFields + "8ecd25ee": 0xee25cd8e,
		"04" + exampleFields + "48080693": 0x93060848,
	} {
		stored, err := hex.DecodeString(text)
		if err != nil {
			t.Fatal(err)
		}
		want := Cursor{Sequence: 8, Position: 11, Epoch: 3, Checksum: checksum}
		got, err := decodeRecord(stored, exampleStart)
		if err != nil || got.End != want || string(got.Entries[0]) != "hi" {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestEveryFlipAndCutIsNoticed(t *testing.T) {
	t.Parallel()
	record, _ := exampleRecord()
	for bit := range 8 * len(record) {
		flipped := bytes.Clone(record)
		flipped[bit/8] ^= 1 << (bit % 8)
		for _, bad := range [][]byte{flipped, record[:bit/8]} {
			if _, err := decodeRecord(bad, exampleStart); err == nil || errors.Is(err, ErrUnknownFormat) {
				t.Fatalf("%x: got %v, want damage", bad, err)
			}
		}
	}
}

func TestARecordFitsOnlyItsPlace(t *testing.T) {
	t.Parallel()
	record, end := exampleRecord()
	if got, err := decodeRecord(record, exampleStart); err != nil || got.End != end {
		t.Fatalf("got %+v, %v", got, err)
	}
	for name, move := range map[string]func(*Cursor){
		"other chain":    func(c *Cursor) { c.Checksum++ },
		"other position": func(c *Cursor) { c.Position++ },
		"later epoch":    func(c *Cursor) { c.Epoch = 4 },
	} {
		after := exampleStart
		move(&after)
		if _, err := decodeRecord(record, after); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestANewerFormatIsNotCalledDamage(t *testing.T) {
	t.Parallel()
	record, _ := seal([]byte{formatVersion + 1})
	if _, err := decodeRecord(record, Cursor{}); !errors.Is(err, ErrUnknownFormat) {
		t.Fatalf("got %v", err)
	}
}

// The input is sealed here, or the checksum would hide the rest of the decoder.
func FuzzDecodeRecord(f *testing.F) {
	example, _ := exampleRecord()
	for length := range example {
		f.Add(example[:length])
	}
	f.Add(append(example[:headerBytes:headerBytes], bytes.Repeat([]byte{0xff}, 11)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		sealed, _ := seal(bytes.Clone(data))
		record, err := decodeRecord(sealed, exampleStart)
		if err != nil {
			return
		}
		encoded, _ := new(encoder).encode(exampleStart, record.Epoch, 0, batchOf(record.Entries))
		again, err := decodeRecord(encoded, exampleStart)
		if err != nil || !slices.EqualFunc(again.Entries, record.Entries, bytes.Equal) {
			t.Fatalf("got %q, %v; want %q", again.Entries, err, record.Entries)
		}
	})
}

func TestCompressionRestsAfterNoiseAndComesBack(t *testing.T) {
	t.Parallel()
	var e encoder
	var batch Batch
	packingOf := func(entry []byte) byte {
		batch.Reset()
		copy(batch.Add(len(entry)), entry)
		stored, _ := e.encode(exampleStart, 3, 1, &batch)
		record, err := decodeRecord(stored, exampleStart)
		if err != nil || len(record.Entries) != 1 || !bytes.Equal(record.Entries[0], entry) {
			t.Fatalf("an entry of %d bytes does not come back: %v", len(entry), err)
		}
		return stored[packingOffset]
	}
	text := bytes.Repeat([]byte("text"), 1<<10)
	noise := make([]byte, len(text))
	_, _ = rand.Read(noise) // It never fails.
	got := []byte{packingOf(text), packingOf(noise)}
	for range restFactor {
		got = append(got, packingOf(text))
	}
	want := slices.Concat([]byte{compressed}, bytes.Repeat([]byte{plain}, restFactor), []byte{compressed})
	if !bytes.Equal(got, want) {
		t.Errorf("the records are packed as %v, want %v", got, want)
	}
	packingOf(noise)
	if packingOf(bytes.Repeat(text, 2*restFactor)) != compressed {
		t.Error("a large record was passed over for the sake of a small one")
	}
}
