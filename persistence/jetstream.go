package persistence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// MaxMessageBytes is the most that JetStream's file store takes, whatever max_payload is.
	MaxMessageBytes = 32 << 20
	// envelopeBytes leaves room in a message for subject, headers and the store's framing.
	envelopeBytes = 1 << 10
)

// jetStream is Storage on two streams. Snapshots are not in an object store, whose client floods
// the server on a put, leaves chunks behind after a crash, and waits for ever on a lost one.
type jetStream struct {
	Config
	// Either is nil while its stream is absent.
	records, shelf jetstream.Stream
}

func (s *jetStream) recordSubject() string { return "$PARLEY.JOURNAL." + s.Broker }

func (s *jetStream) partSubject(snapshot, part string) string {
	return "$PARLEY.SNAPSHOT." + s.Broker + "." + snapshot + "." + part
}

func (s *jetStream) recordsConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: "PARLEY_JOURNAL_" + s.Broker, Description: "The journal of a Parley broker", Subjects: []string{s.recordSubject()},
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, DenyDelete: true, Replicas: s.Replicas,
	}
}

func (s *jetStream) shelfConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: "PARLEY_SNAPSHOTS_" + s.Broker, Description: "The snapshots of a Parley broker", Subjects: []string{s.partSubject("*", "*")},
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, AllowDirect: true, Replicas: s.Replicas,
	}
}

// find opens the streams that exist.
func (s *jetStream) find(ctx context.Context) (err error) {
	open := func(name string) (jetstream.Stream, error) {
		stream, err := s.JetStream.Stream(ctx, name)
		if err == nil {
			if err = checkSettings(stream.CachedInfo().Config); err != nil {
				err = fmt.Errorf("%w: %w", ErrUnfit, err)
			}
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, fmt.Errorf("open stream %s: %w", name, err)
		}
		return stream, nil
	}
	if s.records, err = open(s.recordsConfig().Name); err == nil {
		s.shelf, err = open(s.shelfConfig().Name)
	}
	return err
}

// create makes the streams that are absent.
func (s *jetStream) create(ctx context.Context, records jetstream.StreamConfig) (err error) {
	if s.records == nil {
		s.records, err = s.JetStream.CreateStream(ctx, records)
	}
	if s.shelf == nil && err == nil {
		s.shelf, err = s.JetStream.CreateStream(ctx, s.shelfConfig())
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
	return err
}

func (s *jetStream) Load(ctx context.Context, sequence uint64) ([]byte, error) {
	if s.records == nil {
		return nil, ErrAbsent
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

// state asks through a handle of its own, since Info writes to the one that it is called on.
func (s *jetStream) state(ctx context.Context, stream jetstream.Stream, subjects string) (jetstream.StreamState, error) {
	if stream == nil {
		return jetstream.StreamState{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.openTimeout())
	defer cancel()
	own, err := s.JetStream.Stream(ctx, stream.CachedInfo().Config.Name)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	info := own.CachedInfo()
	if subjects != "" {
		if info, err = own.Info(ctx, jetstream.WithSubjectFilter(subjects)); err != nil {
			return jetstream.StreamState{}, err
		}
	}
	return info.State, nil
}

func (s *jetStream) Extent(ctx context.Context) (Extent, error) {
	records, err := s.state(ctx, s.records, "")
	return Extent{First: max(1, records.FirstSeq), Last: records.LastSeq, Bytes: records.Bytes}, err
}

func (s *jetStream) Trim(ctx context.Context, first uint64) error {
	if first <= 1 {
		return nil // To JetStream this would mean all.
	}
	return s.records.Purge(ctx, jetstream.WithPurgeSequence(first))
}

func (s *jetStream) Shelved(ctx context.Context) (names []string, err error) {
	// Part 1 is the first to be written, and part 0 the last.
	for _, part := range []string{"0", "1"} {
		shelf, err := s.state(ctx, s.shelf, s.partSubject("*", part))
		if err != nil {
			return nil, err
		}
		for subject := range shelf.Subjects {
			tokens := strings.Split(subject, ".")
			names = append(names, tokens[len(tokens)-2])
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *jetStream) Part(ctx context.Context, snapshot string, part int) ([]byte, error) {
	if s.shelf == nil {
		return nil, ErrAbsent
	}
	subject := s.partSubject(snapshot, strconv.Itoa(part))
	data, err := content(s.shelf.GetLastMsgForSubject(ctx, subject))
	if !errors.Is(err, ErrAbsent) {
		return data, err
	}
	// Any replica may have answered, and only the leader's no is final.
	answer, err := s.JetStream.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+s.shelfConfig().Name, fmt.Appendf(nil, `{"last_by_subj":%q}`, subject))
	if err != nil {
		return nil, err
	}
	var reply struct {
		Error   *jetstream.APIError `json:"error"`
		Message struct {
			Data []byte `json:"data"`
		} `json:"message"`
	}
	switch err := json.Unmarshal(answer.Data, &reply); {
	case err != nil || reply.Error == nil:
		return reply.Message.Data, err
	case reply.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return nil, ErrAbsent
	}
	return nil, reply.Error
}

func (s *jetStream) PutPart(ctx context.Context, snapshot string, part int, data []byte) error {
	_, err := s.JetStream.Publish(ctx, s.partSubject(snapshot, strconv.Itoa(part)), data)
	return err
}

func (s *jetStream) Unshelve(ctx context.Context, snapshot string) error {
	return s.shelf.Purge(ctx, jetstream.WithPurgeSubject(s.partSubject(snapshot, "*")))
}
