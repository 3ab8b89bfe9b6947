package persistence

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
)

// BackupMagic is how every backup starts.
const BackupMagic = "Parley backup\n"

const (
	tableLengthBytes  = 8
	backupBufferBytes = 1 << 20
)

// WriteBackup writes a stretch of history as one file, and returns where it ends. If checkEnd refuses
// that place, the file is left without its table.
func (r *Reader) WriteBackup(
	ctx context.Context, to io.Writer, broker string, selection Selection, checkEnd func(Cursor) error,
) (Cursor, error) {
	w := &backupWriter{out: bufio.NewWriterSize(to, backupBufferBytes)}
	w.table = binary.AppendUvarint(appendEntry([]byte{formatVersion}, []byte(broker)), selection.Start.Sequence+1)
	_, _ = w.out.WriteString(BackupMagic) // Flush reports any error.
	// The index goes first, as a running broker drops it at its next snapshot.
	if err := w.addTailIndex(ctx, selection.TailIndex); err != nil {
		return Cursor{}, err
	}
	end, err := r.copyTo(ctx, w, selection)
	if err == nil {
		err = checkEnd(end)
	}
	if err != nil {
		return end, err
	}
	table, _ := seal(w.table)
	_, _ = w.out.Write(binary.LittleEndian.AppendUint64(table, uint64(len(table))))
	return end, w.out.Flush()
}

type backupWriter struct {
	out   *bufio.Writer
	table []byte
}

func (w *backupWriter) addRecord(_ context.Context, _ uint64, record []byte) error {
	w.table = binary.AppendUvarint(w.table, uint64(len(record))<<1)
	_, err := w.out.Write(record)
	return err
}

func (w *backupWriter) PutPart(_ context.Context, snapshot string, part int, data []byte) error {
	w.table = binary.AppendUvarint(w.table, uint64(len(data))<<1|1)
	w.table = binary.AppendUvarint(w.table, uint64(part))
	w.table = appendEntry(w.table, []byte(snapshot))
	_, err := w.out.Write(data)
	return err
}

// Backup is the [Contents] of a file that [Reader.WriteBackup] wrote.
type Backup struct {
	// Broker is the name of the one that was backed up.
	Broker string

	file    *os.File
	extent  Extent
	records []blob
	parts   map[string]map[int]blob
}

type blob struct{ offset, length int64 }

// OpenBackup reads a backup's table. The rest is checked by the [Reader] that reads it.
func OpenBackup(path string) (*Backup, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return ReadBackup(file, path)
}

// ReadBackup is like [OpenBackup] for a file that is open, which it takes over. The name is for errors.
func ReadBackup(file *os.File, name string) (*Backup, error) {
	b := &Backup{file: file, parts: map[string]map[int]blob{}}
	if err := b.readTable(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), file.Close())
	}
	return b, nil
}

// IsCutBackup tells whether a file starts as a backup does, and lacks its end.
func IsCutBackup(path string) bool {
	backup, err := OpenBackup(path)
	if err == nil {
		_ = backup.Close() // It was only read.
	}
	return errors.Is(err, errBadTable)
}

var errBadTable = errors.New("the backup is cut short or damaged")

func (b *Backup) readTable() error {
	info, err := b.file.Stat()
	if err != nil {
		return err
	}
	if magic, err := b.read(blob{0, int64(len(BackupMagic))}); err != nil || string(magic) != BackupMagic {
		return errors.New("it is not a Parley backup")
	}
	end := info.Size() - tableLengthBytes
	trailer, err := b.read(blob{end, tableLengthBytes})
	if err != nil {
		return err
	}
	length := binary.LittleEndian.Uint64(trailer)
	if length > uint64(end) {
		return errBadTable
	}
	sealed, err := b.read(blob{end - int64(length), int64(length)})
	table, _, intact := unseal(sealed)
	switch {
	case err != nil:
		return err
	case !intact:
		return errBadTable
	case !isKnownFormat(table[0]):
		return fmt.Errorf("%w %d", ErrUnknownFormat, table[0])
	}
	return b.parseTable(fields{rest: table[1:]}, end-int64(length))
}

func (b *Backup) parseTable(table fields, end int64) error {
	b.Broker = table.text()
	b.extent.First = table.number()
	at := int64(len(BackupMagic))
	for len(table.rest) > 0 && !table.bad {
		head := table.number()
		next := blob{at, int64(head >> 1)}
		table.bad = table.bad || next.length > min(MaxMessageBytes, end-at)
		if head&1 == 0 {
			b.records = append(b.records, next)
			b.extent.Bytes += uint64(next.length)
		} else {
			part := int(table.number())
			name := table.text()
			if b.parts[name] == nil {
				b.parts[name] = map[int]blob{}
			}
			b.parts[name][part] = next
		}
		at += next.length
	}
	if table.bad || at != end || b.extent.First == 0 {
		return errBadTable
	}
	b.extent.Last = b.extent.First + uint64(len(b.records)) - 1
	return nil
}

// fields reads varints and texts, and notes if they run out.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) number() uint64 {
	number, width := binary.Uvarint(f.rest)
	f.rest = f.rest[max(0, width):]
	f.bad = f.bad || width <= 0
	return number
}

func (f *fields) text() (text string) {
	length := f.number()
	f.bad = f.bad || length > uint64(len(f.rest))
	if !f.bad {
		text = string(f.rest[:length])
		f.rest = f.rest[length:]
	}
	return text
}

func (b *Backup) read(at blob) ([]byte, error) {
	data := make([]byte, at.length)
	_, err := b.file.ReadAt(data, at.offset)
	return data, err
}

// Close closes the file.
func (b *Backup) Close() error { return b.file.Close() }

// Extent implements [Contents].
func (b *Backup) Extent(context.Context) (Extent, error) { return b.extent, nil }

// Load implements [Contents].
func (b *Backup) Load(_ context.Context, sequence uint64) ([]byte, error) {
	if sequence < b.extent.First || sequence > b.extent.Last {
		return nil, ErrAbsent
	}
	return b.read(b.records[sequence-b.extent.First])
}

// Scan implements [Contents].
func (b *Backup) Scan(ctx context.Context, span Span, each func(uint64, []byte) bool) error {
	if span.Last == 0 {
		<-ctx.Done() // Nothing will ever be appended.
	}
	first := max(span.First, b.extent.First)
	last := min(span.Last, b.extent.Last)
	for sequence := first; sequence <= last && ctx.Err() == nil; sequence++ {
		if record, err := b.Load(ctx, sequence); err != nil || !each(sequence, record) {
			return err
		}
	}
	return ctx.Err()
}

// SnapshotNames implements [Contents].
func (b *Backup) SnapshotNames(context.Context) ([]string, error) {
	names := slices.Collect(maps.Keys(b.parts))
	return slices.DeleteFunc(names, func(name string) bool { return name == tailIndexName }), nil
}

// Part implements [Contents].
func (b *Backup) Part(_ context.Context, snapshot string, part int) ([]byte, error) {
	at, found := b.parts[snapshot][part]
	if !found {
		return nil, ErrAbsent
	}
	return b.read(at)
}
