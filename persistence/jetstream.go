package persistence

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxMessageBytes is the most that JetStream's file store takes, whatever max_payload is.
	maxMessageBytes = 32 << 20
	// envelopeBytes leaves room in a message for subject, headers and the store's framing.
	envelopeBytes = 1 << 10
	// pullBytes bounds what a scan has on its way. It has to exceed the largest
	// message, and stay below the 64 MiB at which a server drops a slow client.
	pullBytes = maxMessageBytes + 1<<20
	// pullRecords bounds the same when records are small.
	pullRecords = 16 << 10
	// scanPatience is how long a scan waits for a record. A consumer says nothing
	// about records it cannot read, so silence is the only sign of a lost tail.
	scanPatience = time.Second
	// consumerLifetime is how long the server keeps the consumer of a reader that died.
	consumerLifetime = time.Minute
)

// jetStream is a Stream on JetStream.
type jetStream struct {
	js       jetstream.JetStream
	stream   jetstream.Stream
	subject  string
	maxBytes int
}

func streamConfig(broker string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        "PARLEY_JOURNAL_" + broker,
		Description: "The journal of a Parley broker",
		Subjects:    []string{"$PARLEY.JOURNAL." + broker},
		Storage:     jetstream.FileStorage,
		Discard:     jetstream.DiscardNew,
		DenyDelete:  true,
	}
}

// openJetStream returns jetstream.ErrStreamNotFound for a stream that is absent
// and may not be created.
func openJetStream(ctx context.Context, js jetstream.JetStream, broker string, mayCreate bool) (*jetStream, error) {
	config := streamConfig(broker)
	stream, err := js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) && mayCreate {
		stream, err = js.CreateStream(ctx, config)
	}
	if err == nil {
		err = checkSettings(stream.CachedInfo().Config)
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", config.Name, err)
	}
	return &jetStream{
		js:       js,
		stream:   stream,
		subject:  config.Subjects[0],
		maxBytes: int(min(js.Conn().MaxPayload(), maxMessageBytes)) - envelopeBytes,
	}, nil
}

// checkSettings refuses a stream that someone has set up to forget records.
func checkSettings(config jetstream.StreamConfig) error {
	limited := config.MaxMsgs > 0 || config.MaxBytes > 0 || config.MaxMsgsPerSubject > 0
	switch {
	case config.Storage != jetstream.FileStorage:
		return errors.New("a journal needs file storage")
	case config.PersistMode == jetstream.AsyncPersistMode:
		return errors.New("a journal cannot have persist_mode async, which acknowledges before writing")
	case config.Retention != jetstream.LimitsPolicy:
		return errors.New("a journal needs limits retention, or reading would remove records")
	case config.MaxAge > 0 || limited:
		return errors.New("a journal cannot have limits on age, bytes or messages: remove them")
	}
	return nil
}

func (s *jetStream) MaxBytes() int { return s.maxBytes }

func (s *jetStream) Append(ctx context.Context, sequence uint64, record []byte) error {
	_, err := s.js.Publish(ctx, s.subject, record,
		jetstream.WithExpectLastSequence(sequence-1), jetstream.WithRetryAttempts(0))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
			refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		return ErrWrongSequence
	}
	if errors.Is(err, nats.ErrConnectionClosed) {
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return err
}

func (s *jetStream) Load(ctx context.Context, sequence uint64) ([]byte, error) {
	message, err := s.stream.GetMsg(ctx, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, ErrNoRecord
	}
	if err != nil {
		return nil, err
	}
	return message.Data, nil
}

func (s *jetStream) Last(ctx context.Context) (uint64, error) {
	info, err := s.stream.Info(ctx)
	if err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}

func (s *jetStream) Scan(ctx context.Context, first uint64, each func(uint64, []byte) bool) error {
	consumer, err := s.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       first,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: consumerLifetime,
	})
	if err != nil {
		return fmt.Errorf("create a consumer: %w", err)
	}
	defer s.deleteConsumer(ctx, consumer.CachedInfo().Name)
	for more := true; more; {
		if more, err = pull(ctx, consumer, each); err != nil {
			return fmt.Errorf("pull records: %w", err)
		}
	}
	return ctx.Err()
}

// pull passes one batch to each, and says whether to ask for another. Pulls do
// not overlap: the library's iterator splits its byte limit over several, and
// stalls on a record that fits none of them.
func pull(ctx context.Context, consumer jetstream.Consumer, each func(uint64, []byte) bool) (more bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batch, err := consumer.Fetch(pullRecords, jetstream.FetchMaxBytes(pullBytes), jetstream.FetchContext(ctx))
	if err != nil {
		return false, err
	}
	silence := time.NewTimer(scanPatience)
	defer silence.Stop()
	for ctx.Err() == nil {
		select {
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
			if more = each(metadata.Sequence.Stream, message.Data()); !more {
				return false, nil
			}
			silence.Reset(scanPatience)
		}
	}
	return false, ctx.Err()
}

func (s *jetStream) deleteConsumer(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scanPatience)
	defer cancel()
	_ = s.stream.DeleteConsumer(ctx, name) // If this fails, the consumer expires.
}
