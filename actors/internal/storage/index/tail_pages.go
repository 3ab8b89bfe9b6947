package index

import (
	"bytes"
	"context"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// StoredTail is the [persistence.TailIndex] that write-backs have left in a state's store. The
// function returns nil while there is no store.
type StoredTail func() table.Reader

// IndexAfter implements [persistence.TailIndex]. A page has at least two stretches, if there are.
func (tail StoredTail) IndexAfter(_ context.Context, sequence uint64, brief bool) (page [][]byte, err error) {
	const pageBytes = 1 << 20
	store := tail()
	if store == nil {
		return nil, nil
	}
	read := 0
	copyOf := bytes.Clone
	if brief {
		copyOf = withoutTerms
	}
	err = store.Scan(stretchKey(sequence), stretchKey(math.MaxUint64), func(_, stored []byte) bool {
		encoded := copyOf(stored)
		page = append(page, encoded)
		// Terms that are left out must be read all the same, so they count for something.
		read += len(encoded) + len(stored)/16
		return read < pageBytes || len(page) < 2
	})
	return page, err
}

// withoutTerms is [Outline] for an encoded stretch. One that is malformed stays so.
func withoutTerms(stretch []byte) (outline []byte) {
	const termsField = 8
	for len(stretch) > 0 {
		number, _, size := protowire.ConsumeField(stretch)
		if size < 0 {
			return append(outline, stretch...)
		}
		if number != termsField {
			outline = append(outline, stretch[:size]...)
		}
		stretch = stretch[size:]
	}
	return outline
}

// Checked is an index that may be of another history, such as that in a directory whose broker is not running.
type Checked struct {
	Tail    persistence.TailIndex
	Journal *persistence.Reader
}

// IndexAfter gives a page but for its last stretch, whose start shows that those before it were made
// from this journal's records.
func (c Checked) IndexAfter(ctx context.Context, sequence uint64, brief bool) ([][]byte, error) {
	page, err := c.Tail.IndexAfter(ctx, sequence, brief)
	if err != nil || len(page) < 2 {
		return nil, err
	}
	last := &events.Stretch{}
	if err := last.UnmarshalVT(page[len(page)-1]); err != nil {
		return nil, err
	}
	if held, err := c.Journal.Holds(ctx, Start(last)); !held {
		return nil, err
	}
	return page[:len(page)-1], nil
}

// TailPages yields the pages of a reader's tail index between two records, each with the sequence
// after which it starts. It stops short if the index cannot be read, as nothing depends on it.
func TailPages(ctx context.Context, reader *persistence.Reader, after, last uint64) iter.Seq2[uint64, [][]byte] {
	return func(yield func(uint64, [][]byte) bool) {
		for after < last {
			page, _ := reader.IndexAfter(ctx, after, false)
			end := &events.Stretch{}
			if len(page) == 0 || end.UnmarshalVT(page[len(page)-1]) != nil || end.LastSequence <= after {
				return
			}
			if !yield(after, page) {
				return
			}
			after = end.LastSequence
		}
	}
}
