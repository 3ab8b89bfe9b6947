package persistence

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// pullBytes bounds what a scan has on its way. It has to exceed the largest
	// message, and stay below the 64 MiB at which a server drops a slow client.
	pullBytes = MaxMessageBytes + 1<<20
	// pullRecords bounds the same when records are small.
	pullRecords = 16 << 10
	// scanPatience is how long a scan waits for a record. A consumer says nothing
	// about records it cannot read, so silence is the only sign of a lost tail.
	scanPatience = time.Second
	// followPatience is the same for a scan that waits for records to be appended.
	followPatience = 10 * time.Second
	// consumerLifetime is how long the server keeps the consumer of a reader that died.
	consumerLifetime = time.Minute
)

func (s *jetStream) Scan(ctx context.Context, span Span, each func(uint64, []byte) bool) error {
	if s.records == nil {
		return nil
	}
	if err := s.checkPull(ctx, span); err != nil {
		return err
	}
	creating, cancel := context.WithTimeout(ctx, scanPatience)
	defer cancel()
	consumer, err := s.records.CreateConsumer(creating, jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       span.First,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: consumerLifetime,
	})
	if err != nil {
		return fmt.Errorf("create a consumer: %w", err)
	}
	// Not awaited, since a takeover must not wait for a cluster that is electing.
	defer func() { go s.deleteConsumer(ctx, consumer.CachedInfo().Name) }()
	for {
		more, err := pull(ctx, consumer, &span, each)
		if err != nil {
			return fmt.Errorf("pull records: %w", err)
		}
		if !more || span.Bytes != 0 || span.First == span.Last+1 {
			return ctx.Err()
		}
		if err := s.checkPull(ctx, span); err != nil {
			return err
		}
	}
}

// checkPull covers one pull, and the record after it, which the consumer may look at.
func (s *jetStream) checkPull(ctx context.Context, span Span) error {
	span.Bytes = cmp.Or(span.Bytes, pullBytes)
	if span.Last != 0 {
		span.Last++
	}
	return s.checkBlocks(ctx, s.records, span)
}

// pull passes one batch to each, and says whether to ask for another. Pulls do
// not overlap: the library's iterator splits its byte limit over several, and
// stalls on a record that fits none of them.
func pull(
	ctx context.Context, consumer jetstream.Consumer, span *Span, each func(uint64, []byte) bool,
) (more bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	count := min(pullRecords, span.Last-span.First+1)
	patience := scanPatience
	if span.Last == 0 {
		count = pullRecords
		patience = followPatience
	}
	maxBytes := jetstream.FetchMaxBytes(cmp.Or(span.Bytes, pullBytes))
	batch, err := consumer.Fetch(int(count), maxBytes, jetstream.FetchContext(ctx))
	if err != nil {
		return false, err
	}
	silence := time.NewTimer(patience)
	defer silence.Stop()
	for {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-silence.C:
			return false, nil // The reader finds out why by loading the record that it lacks.
		case message, open := <-batch.Messages():
			if !open {
				return more, nil
			}
			metadata, err := message.Metadata()
			if err != nil {
				return false, err
			}
			span.First = metadata.Sequence.Stream + 1
			more = each(metadata.Sequence.Stream, message.Data())
			if !more {
				return false, nil
			}
			silence.Reset(patience)
		}
	}
}

func (s *jetStream) deleteConsumer(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scanPatience)
	defer cancel()
	_ = s.records.DeleteConsumer(ctx, name) // If this fails, the consumer expires.
}
