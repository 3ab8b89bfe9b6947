package replay

import (
	"context"
	"sync"
)

const (
	// mostReads is how many run at once. Each may have the journal's server load a whole block.
	mostReads = 4
	// largeReadBytes is the size of a read beside which no others begin.
	largeReadBytes = 4 << 20
	// mostWaitingBytes bounds the pieces that wait for their turn.
	mostWaitingBytes = 8 << 20
	// pieceBytes is about the memory of a piece that holds nothing.
	pieceBytes = 512
)

// piece is something stored that a question may need: a stretch, or a part of a snapshot.
type piece[Content any] struct {
	// bytes is what it holds in memory while it waits.
	bytes int
	// wanted may be nil, for always. It is asked again at the piece's turn, as earlier pieces can change its answer.
	wanted func() bool
	// read runs on another goroutine, and tells how many bytes it has read.
	read func(context.Context) (Content, int, error)
	use  func(Content) error

	reading *reading[Content]
}

type reading[Content any] struct {
	done    sync.WaitGroup
	content Content
	bytes   int
	err     error
}

func (p *piece[Content]) isWanted() bool { return p.wanted == nil || p.wanted() }

func (p *piece[Content]) begin(ctx context.Context) {
	r := &reading[Content]{}
	r.done.Go(func() { r.content, r.bytes, r.err = p.read(ctx) })
	p.reading = r
}

// readAhead uses pieces in order, and meanwhile reads the next that seem wanted.
type readAhead[Content any] struct {
	waiting      []*piece[Content]
	waitingBytes int
	// reads counts those begun for the waiting pieces. mostReads grows with each that is used, so a
	// question that needs little reads little in vain.
	reads, mostReads int
}

// readInOrder uses the wanted pieces among those that list adds. It stops at the first error. An error of list itself
// is returned only after the pieces that it had added are used.
func readInOrder[Content any](ctx context.Context, list func(add func(*piece[Content]) error) error) error {
	ctx, cancel := context.WithCancel(ctx)
	ahead := &readAhead[Content]{mostReads: 1}
	defer ahead.awaitReads()
	defer cancel()
	var failure error
	listErr := list(func(next *piece[Content]) error {
		failure = ahead.add(ctx, next)
		return failure
	})
	for failure == nil && len(ahead.waiting) > 0 {
		failure = ahead.useFirst(ctx)
	}
	if failure != nil {
		return failure
	}
	return listErr
}

func (a *readAhead[Content]) add(ctx context.Context, next *piece[Content]) error {
	if next.isWanted() {
		next.begin(ctx)
		a.reads++
	} else if len(a.waiting) == 0 {
		return ctx.Err()
	}
	a.waiting = append(a.waiting, next)
	next.bytes += pieceBytes
	a.waitingBytes += next.bytes
	for a.isFirstDue() {
		err := a.useFirst(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *readAhead[Content]) isFirstDue() bool {
	if len(a.waiting) == 0 {
		return false
	}
	return a.waiting[0].reading == nil || a.reads >= a.mostReads || a.waitingBytes > mostWaitingBytes
}

func (a *readAhead[Content]) useFirst(ctx context.Context) error {
	first := a.waiting[0]
	a.waiting[0] = nil
	a.waiting = a.waiting[1:]
	a.waitingBytes -= first.bytes
	if first.reading != nil {
		a.reads--
		first.reading.done.Wait()
	}
	if ctx.Err() != nil || !first.isWanted() {
		return ctx.Err()
	}
	if first.reading == nil {
		first.begin(ctx)
		first.reading.done.Wait()
	}
	if first.reading.err != nil {
		return first.reading.err
	}
	a.mostReads = min(a.mostReads+1, mostReads)
	if first.reading.bytes > largeReadBytes {
		a.mostReads = 1
	}
	return first.use(first.reading.content)
}

func (a *readAhead[Content]) awaitReads() {
	for _, left := range a.waiting {
		if left.reading != nil {
			left.reading.done.Wait()
		}
	}
}
