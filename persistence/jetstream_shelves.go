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

func (s *jetStream) partSubject(shelf int, snapshot, part string) string {
	return fmt.Sprintf("$PARLEY.SNAPSHOT.%s.%c.%s.%s", s.Broker, shelfLetters[shelf], snapshot, part)
}

func (s *jetStream) shelfConfig(shelf int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: fmt.Sprintf("PARLEY_SNAPSHOTS_%c_%s", shelfLetters[shelf], s.Broker), Description: "Every other snapshot of a Parley broker",
		Subjects: []string{s.partSubject(shelf, "*", "*")},
		Storage:  jetstream.FileStorage, Discard: jetstream.DiscardNew, AllowDirect: true, Replicas: s.Replicas,
	}
}

func (s *jetStream) Shelved(ctx context.Context) (names []string, err error) {
	for shelf, stream := range s.shelves {
		// A crash or damage can leave any of the parts.
		state, err := s.state(ctx, stream, s.partSubject(shelf, "*", "*"))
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
	shelf := shelfOf(snapshot)
	if s.shelves[shelf] == nil {
		return nil, ErrAbsent
	}
	if err := s.checkBlocks(ctx, s.shelves[shelf], Span{}); err != nil {
		return nil, err
	}
	subject := s.partSubject(shelf, snapshot, strconv.Itoa(part))
	data, err := content(s.shelves[shelf].GetLastMsgForSubject(ctx, subject))
	if !errors.Is(err, ErrAbsent) {
		return data, err
	}
	// Any replica may have answered, and only the leader's no is final.
	leader := apiSubject(s.JetStream, "STREAM.MSG.GET."+s.shelfConfig(shelf).Name)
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
	shelf := shelfOf(snapshot)
	if _, err := s.JetStream.Publish(ctx, s.partSubject(shelf, snapshot, strconv.Itoa(part)), data); err != nil {
		return err
	}
	return s.syncNames(s.shelves[shelf])
}

func (s *jetStream) Unshelve(ctx context.Context, snapshot string) error {
	// JetStream loads what it purges, so a large snapshot would take longer than a request may.
	const stepParts = 64
	shelf := shelfOf(snapshot)
	stream := s.shelves[shelf]
	all := s.partSubject(shelf, snapshot, "*")
	if err := s.checkBlocks(ctx, stream, Span{}); err != nil {
		return err
	}
	before, err := s.state(ctx, stream, all)
	if err != nil {
		return err
	}
	if parts := uint64(len(before.Subjects)); parts > stepParts {
		// The manifest goes first, or a crash would leave a snapshot that looks whole.
		manifest := s.partSubject(shelf, snapshot, strconv.Itoa(manifestPart))
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(manifest)); err != nil {
			return err
		}
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(all), jetstream.WithPurgeKeep(parts-stepParts)); err != nil {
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
