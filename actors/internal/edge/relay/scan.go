package relay

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages"
)

const (
	allSubjects = ">"
	// shortScan is how many messages are fetched one by one before a consumer pays off.
	shortScan = 64
	// scanPrefix starts the names of the consumers that only look.
	scanPrefix = "parley_scan"
)

// scanned is what a scan tells of a message.
type scanned struct {
	sequence uint64
	storedAt time.Time
	id       string
}

// scan visits, in order, the messages on these subjects from one sequence to another.
func (s *stream) scan(ctx context.Context, subjects string, from, through uint64, visit func(scanned)) error {
	// A leaf node drops its connection at a message that, encoded in an answer, exceeds max_payload.
	// A consumer can leave the bodies out.
	if !s.removesOnAck() && (s.domain != "" || through-from >= shortScan) {
		consumer, err := s.makeEphemeral(ctx, scanPrefix, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from,
			FilterSubject: subjects, HeadersOnly: true,
		})
		if err == nil {
			return s.scanConsumer(ctx, consumer, through, visit)
		}
		if !isAPIError(err, server.JSMaximumConsumersLimitErr) {
			return err
		}
	}
	for from <= through {
		message, err := s.get(ctx, server.JSApiMsgGetRequest{Seq: from, NextFor: subjects})
		if err != nil || message.sequence == 0 || message.sequence > through {
			return err
		}
		visit(message)
		from = message.sequence + 1
	}
	return nil
}

func (s *stream) scanConsumer(
	ctx context.Context, consumer jetstream.Consumer, through uint64, visit func(scanned),
) error {
	defer s.removeEphemeral(ctx, consumer.CachedInfo().Name)
	pull, err := newPuller(s, consumer)
	if err != nil {
		return err
	}
	defer pull.close()
	return pull.drain(ctx, func(deliveries []delivery) (bool, error) {
		for _, message := range deliveries {
			if message.sequence > through {
				return false, nil
			}
			visit(scanned{message.sequence, message.storedAt, message.Header.Get(messages.HeaderID)})
		}
		return true, nil
	})
}

// get returns a message, or the zero value if there is none. The library's GetMsg would not do: it
// fails on some headers, and may ask a replica that is behind.
func (s *stream) get(ctx context.Context, request server.JSApiMsgGetRequest) (scanned, error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return scanned{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := s.conn.RequestWithContext(ctx, s.apiSubject("STREAM.MSG.GET"), encoded)
	if err != nil {
		return scanned{}, explainAbsence(s.domain, err)
	}
	var reply struct {
		Error   *jetstream.APIError `json:"error"`
		Message server.StoredMsg    `json:"message"`
	}
	if err := json.Unmarshal(answer.Data, &reply); err != nil {
		return scanned{}, err
	}
	if reply.Error != nil && !errors.Is(reply.Error, jetstream.ErrMsgNotFound) {
		return scanned{}, reply.Error
	}
	header, _ := nats.DecodeHeadersMsg(reply.Message.Header) // Headers that cannot be read hold no id of ours.
	return scanned{reply.Message.Sequence, reply.Message.Time, header.Get(messages.HeaderID)}, nil
}

// lastStoredBy returns the sequence after which all messages were stored later than a time.
func (s *stream) lastStoredBy(ctx context.Context, moment time.Time) (uint64, error) {
	later := moment.Add(time.Nanosecond)
	finder, err := s.makeEphemeral(ctx, scanPrefix, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &later,
	})
	if err == nil {
		s.removeEphemeral(ctx, finder.CachedInfo().Name)
		return finder.CachedInfo().Delivered.Stream, nil
	}
	if !isAPIError(err, server.JSMaximumConsumersLimitErr) {
		return 0, err
	}
	first, err := s.get(ctx, server.JSApiMsgGetRequest{StartTime: &later, NextFor: allSubjects})
	if err != nil || first.sequence == 0 {
		return s.info.State.LastSeq, err
	}
	return first.sequence - 1, nil
}
