package persistence

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

func (s *jetStream) partSubject(parity int, snapshot, part string) string {
	return fmt.Sprintf("$PARLEY.SNAPSHOT.%s.%c.%s.%s", s.Broker, streamLetters[parity], snapshot, part)
}

func (s *jetStream) snapshotsConfig(parity int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        fmt.Sprintf("PARLEY_SNAPSHOTS_%c_%s", streamLetters[parity], s.Broker),
		Description: "Every other snapshot of a Parley broker",
		Subjects:    []string{s.partSubject(parity, "*", "*")},
		Storage:     jetstream.FileStorage,
		Discard:     jetstream.DiscardNew,
		AllowDirect: true,
		Replicas:    s.Replicas,
	}
}

func (s *jetStream) SnapshotNames(ctx context.Context) (names []string, err error) {
	for parity, stream := range s.snapshots {
		// A crash or damage can leave any of the parts.
		state, err := s.state(ctx, stream, s.partSubject(parity, "*", "*"))
		if err != nil {
			return nil, err
		}
		for subject := range state.Subjects {
			tokens := strings.Split(subject, ".")
			names = append(names, tokens[len(tokens)-2])
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *jetStream) Part(ctx context.Context, snapshot string, part int) ([]byte, error) {
	data, _, err := s.findPart(ctx, snapshot, part)
	return data, err
}

// findPart returns a part and, as a rule, its sequence in its stream. Otherwise that is 0.
func (s *jetStream) findPart(ctx context.Context, snapshot string, part int) (_ []byte, sequence uint64, _ error) {
	parity := parityOf(snapshot)
	if s.snapshots[parity] == nil {
		return nil, 0, ErrAbsent
	}
	if err := s.checkBlocks(ctx, s.snapshots[parity], Span{}); err != nil {
		return nil, 0, err
	}
	subject := s.partSubject(parity, snapshot, strconv.Itoa(part))
	message, err := s.snapshots[parity].GetLastMsgForSubject(ctx, subject)
	if err == nil {
		return message.Data, message.Sequence, nil
	}
	if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, 0, err
	}
	// Any replica may have answered, and only the leader's no is final.
	data, err := s.askLeaderForPart(ctx, parity, subject)
	return data, 0, err
}

func (s *jetStream) askLeaderForPart(ctx context.Context, parity int, subject string) ([]byte, error) {
	leader := apiSubject(s.JetStream, "STREAM.MSG.GET."+s.snapshotsConfig(parity).Name)
	answer, err := s.JetStream.Conn().RequestWithContext(ctx, leader, fmt.Appendf(nil, `{"last_by_subj":%q}`, subject))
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
	parity := parityOf(snapshot)
	if _, err := s.JetStream.Publish(ctx, s.partSubject(parity, snapshot, strconv.Itoa(part)), data); err != nil {
		return err
	}
	return s.syncNames(s.snapshots[parity])
}

func (s *jetStream) DeleteSnapshot(ctx context.Context, snapshot string) error {
	// JetStream loads what it purges, so a large snapshot would take longer than a request may.
	const stepParts = 64
	parity := parityOf(snapshot)
	stream := s.snapshots[parity]
	all := s.partSubject(parity, snapshot, "*")
	if err := s.checkBlocks(ctx, stream, Span{}); err != nil {
		return err
	}
	before, err := s.state(ctx, stream, all)
	if err != nil {
		return err
	}
	if parts := uint64(len(before.Subjects)); parts > stepParts {
		// The manifest goes first, or a crash would leave a snapshot that looks whole.
		manifest := s.partSubject(parity, snapshot, strconv.Itoa(manifestPart))
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(manifest)); err != nil {
			return err
		}
		keep := jetstream.WithPurgeKeep(parts - stepParts)
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(all), keep); err != nil {
			return err
		}
		// JetStream goes on listing what it has cut from a damaged block, so a step may remove nothing.
		after, err := s.state(ctx, stream, "")
		if err != nil || after.Msgs < before.Msgs {
			return cmp.Or(err, ErrMore)
		}
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(all))
}
