package persistence

import (
	"context"
	"iter"

	"github.com/klauspost/compress/s2"
)

// tailIndexName stands in a backup's table in the place of a snapshot's name. Its parts are the
// pages of a [TailIndex], numbered by the sequence after which they start. A restore leaves them out.
const tailIndexName = "tail"

func (w *backupWriter) addTailIndex(ctx context.Context, pages iter.Seq2[uint64, [][]byte]) error {
	if pages == nil {
		return nil
	}
	for after, page := range pages {
		var raw []byte
		for _, entry := range page {
			raw = appendEntry(raw, entry)
		}
		part := int(after)
		if err := w.PutPart(ctx, tailIndexName, part, sealPart(tailIndexName, part, s2.Encode(nil, raw))); err != nil {
			return err
		}
	}
	return nil
}

// IndexAfter implements [TailIndex].
func (b *Backup) IndexAfter(ctx context.Context, sequence uint64, _ bool) ([][]byte, error) {
	if _, found := b.parts[tailIndexName][int(sequence)]; !found {
		return nil, nil
	}
	return NewReader(b, "", nil).ReadPart(ctx, &Snapshot{Name: tailIndexName}, int(sequence))
}
