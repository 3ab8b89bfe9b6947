package persistence

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// MaxMessageBytes is the most that JetStream's file store takes, whatever max_payload is.
	MaxMessageBytes = 32 << 20
	// envelopeBytes leaves room in a message for subject, headers and the store's framing.
	envelopeBytes = 1 << 10
)

// jetStream is Storage on three streams. Snapshots are not in an object store, whose client floods
// the server on a put, leaves chunks behind after a crash, and waits for ever on a lost one.
type jetStream struct {
	Config
	// Each is nil while its stream is absent.
	records   jetstream.Stream
	snapshots [len(streamLetters)]jetstream.Stream
}

func (s *jetStream) recordSubject() string { return "$PARLEY.JOURNAL." + s.Broker }

func (s *jetStream) recordsConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        "PARLEY_JOURNAL_" + s.Broker,
		Description: "The journal of a Parley broker",
		Subjects:    []string{s.recordSubject()},
		Storage:     jetstream.FileStorage,
		Discard:     jetstream.DiscardNew,
		DenyDelete:  true,
		Replicas:    s.Replicas,
	}
}

// find opens the streams that exist.
func (s *jetStream) find(ctx context.Context) (err error) {
	open := func(name string) (jetstream.Stream, error) {
		stream, err := s.JetStream.Stream(ctx, name)
		if err == nil {
			err = checkSettings(stream.CachedInfo().Config)
			if err != nil {
				err = fmt.Errorf("%w: %w", ErrUnfit, err)
			}
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, fmt.Errorf("open stream %s: %w", name, err)
		}
		return stream, nil
	}
	s.records, err = open(s.recordsConfig().Name)
	for parity := range s.snapshots {
		if err == nil {
			s.snapshots[parity], err = open(s.snapshotsConfig(parity).Name)
		}
	}
	return err
}

// create makes the streams that are absent.
func (s *jetStream) create(ctx context.Context, records jetstream.StreamConfig) (err error) {
	if s.records == nil {
		s.records, err = s.JetStream.CreateStream(ctx, records)
	}
	for parity, stream := range s.snapshots {
		if stream == nil && err == nil {
			s.snapshots[parity], err = s.JetStream.CreateStream(ctx, s.snapshotsConfig(parity))
		}
	}
	if err != nil {
		return fmt.Errorf("create the streams of broker %q: %w", s.Broker, err)
	}
	return nil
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

func (s *jetStream) MaxBytes() int {
	return int(min(s.JetStream.Conn().MaxPayload(), MaxMessageBytes)) - envelopeBytes
}

func (s *jetStream) Append(ctx context.Context, sequence uint64, record []byte) error {
	_, err := s.JetStream.Publish(ctx, s.recordSubject(), record,
		jetstream.WithExpectLastSequence(sequence-1), jetstream.WithRetryAttempts(0))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
			refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		return ErrWrongSequence
	}
	if errors.Is(err, nats.ErrConnectionClosed) {
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	if err != nil {
		return err
	}
	return s.syncNames(s.records)
}

func (s *jetStream) Load(ctx context.Context, sequence uint64) ([]byte, error) {
	if s.records == nil {
		return nil, ErrAbsent
	}
	// A writer reads back an append whose answer was lost, and then acknowledges it.
	if err := s.syncNames(s.records); err != nil {
		return nil, err
	}
	if err := s.checkBlocks(ctx, s.records, Span{First: sequence, Last: sequence}); err != nil {
		return nil, err
	}
	return content(s.records.GetMsg(ctx, sequence))
}

func content(message *jetstream.RawStreamMsg, err error) ([]byte, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, ErrAbsent
	}
	if err != nil {
		return nil, err
	}
	return message.Data, nil
}

func (s *jetStream) state(
	ctx context.Context, stream jetstream.Stream, subjects string,
) (jetstream.StreamState, error) {
	info, err := s.info(ctx, stream, subjects)
	return info.State, err
}

// info asks through a handle of its own, since Info writes to the one that it is called on.
func (s *jetStream) info(ctx context.Context, stream jetstream.Stream, subjects string) (jetstream.StreamInfo, error) {
	if stream == nil {
		return jetstream.StreamInfo{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.openTimeout())
	defer cancel()
	own, err := s.JetStream.Stream(ctx, stream.CachedInfo().Config.Name)
	if err != nil {
		return jetstream.StreamInfo{}, err
	}
	info := own.CachedInfo()
	if subjects != "" {
		info, err = own.Info(ctx, jetstream.WithSubjectFilter(subjects))
		if err != nil {
			return jetstream.StreamInfo{}, err
		}
	}
	return *info, CheckLed(info)
}

func (s *jetStream) Extent(ctx context.Context) (Extent, error) {
	info, err := s.info(ctx, s.records, "")
	stored := max(1, info.State.FirstSeq)
	first := max(stored, notedFirst(info.Config))
	return Extent{First: first, Last: info.State.LastSeq, Bytes: info.State.Bytes, Trimming: stored < first}, err
}
