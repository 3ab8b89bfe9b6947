package persistence

import "context"

// TailIndex gives the index of records that no snapshot's index covers yet, a page at a time. Such an
// index only saves reading the records, so there may be none, and it may stop short of the last.
type TailIndex interface {
	// IndexAfter returns entries of the kind that the [Index] section has, from the one that starts
	// after a record on. With brief, they may leave out their terms.
	IndexAfter(ctx context.Context, sequence uint64, brief bool) ([][]byte, error)
}

// IndexAfter asks the [TailIndex] that the reader was given, or else its contents.
func (r *Reader) IndexAfter(ctx context.Context, sequence uint64, brief bool) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if r.Tail != nil {
		return r.Tail.IndexAfter(ctx, sequence, brief)
	}
	if tail, indexed := r.Contents.(TailIndex); indexed {
		return tail.IndexAfter(ctx, sequence, brief)
	}
	return nil, nil
}
