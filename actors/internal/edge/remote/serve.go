// Package remote carries a journal's contents over NATS, from a running broker to a backup or a
// replay, so that the broker only has to serve bytes.
package remote

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// answerBytes keeps one answer from holding up the replies to others.
const answerBytes = 2 << 20

type server struct {
	contents persistence.Contents
	tail     persistence.TailIndex
	limits   func() messages.Limits
	hold     func()
}

// Verbs returns the broker's end. It calls hold when a reader asks that history be kept.
func Verbs(journal *persistence.Reader, limits func() messages.Limits, hold func()) map[messages.Verb]gateway.SideVerb {
	s := server{rebuild.FromBlocks(journal.Contents), journal, limits, hold}
	return map[messages.Verb]gateway.SideVerb{
		messages.VerbStoreExtent:  verb(s.extent),
		messages.VerbStoreRecords: verb(s.records),
		messages.VerbStorePart:    verb(s.part),
	}
}

// maxAnswerBytes returns the most bytes in one answer.
func (s server) maxAnswerBytes() int { return min(answerBytes, s.limits().ReplyBytes()) }

func verb[Request any](answer func(context.Context, *Request) ([]byte, error)) gateway.SideVerb {
	return func(ctx context.Context, data []byte) ([]byte, *messages.Error) {
		var request Request
		if refusal := messages.DecodeRequest(data, &request); refusal != nil {
			return nil, refusal
		}
		switch reply, err := answer(ctx, &request); {
		case err == nil:
			return reply, nil
		case errors.Is(err, persistence.ErrAbsent):
			return nil, messages.NotFound.Errorf("that is not stored")
		default:
			// A cluster that is electing fails for some seconds, and the client asks again.
			return nil, messages.Busy.Errorf("the journal cannot be read just now: %v", err)
		}
	}
}

func (s server) extent(ctx context.Context, query *messages.StoreQuery) (_ []byte, err error) {
	if query.Hold {
		s.hold()
	}
	var reply messages.StoreExtent
	if query.Snapshots {
		reply.Snapshots, err = s.contents.SnapshotNames(ctx)
		if err != nil {
			return nil, err
		}
	}
	extent, err := s.contents.Extent(ctx)
	if err != nil {
		return nil, err
	}
	reply.First = extent.First
	reply.Last = extent.Last
	reply.Bytes = extent.Bytes
	return messages.Encode(reply)
}

func (s server) records(ctx context.Context, read *messages.StoreRead) (answer []byte, err error) {
	if read.Hold {
		s.hold()
	}
	if read.First == 0 {
		return nil, persistence.ErrAbsent
	}
	if read.Index {
		return s.index(ctx, read), nil
	}
	if next := read.First; read.Last > next && read.Offset == 0 {
		span := persistence.Span{First: next, Last: read.Last, Bytes: s.maxAnswerBytes()}
		err = s.contents.Scan(ctx, span, func(sequence uint64, record []byte) bool {
			if sequence != next {
				return false
			}
			answer = frame(answer, record)
			next++
			return len(answer) < s.maxAnswerBytes()
		})
	}
	if err == nil && len(answer) == 0 {
		var record []byte
		record, err = s.contents.Load(ctx, read.First)
		answer = frame(nil, record)
	}
	return s.cut(answer, read), err
}

// index gives only whole stretches, since the last may have grown by the next request.
func (s server) index(ctx context.Context, read *messages.StoreRead) (answer []byte) {
	page, _ := s.tail.IndexAfter(ctx, read.First-1, read.Brief) // Without it, the reader reads the records.
	// Growing the answer step by step would take longer than reading the page.
	pageBytes := 0
	for _, stretch := range page {
		pageBytes += binary.MaxVarintLen32 + len(stretch)
	}
	answer = make([]byte, 0, pageBytes)
	for _, stretch := range page {
		longer := frame(answer, stretch)
		if len(longer) > s.maxAnswerBytes() {
			break
		}
		answer = longer
	}
	return answer
}

func (s server) part(ctx context.Context, read *messages.StoreRead) ([]byte, error) {
	if read.Hold {
		s.hold()
	}
	// The name goes into a subject.
	if messages.CheckBrokerName(read.Snapshot) != nil || read.Part < 0 {
		return nil, persistence.ErrAbsent
	}
	part, err := s.contents.Part(ctx, read.Snapshot, read.Part)
	return s.cut(frame(nil, part), read), err
}

func frame(answer, content []byte) []byte {
	return append(binary.AppendUvarint(answer, uint64(len(content))), content...)
}

func (s server) cut(answer []byte, read *messages.StoreRead) []byte {
	answer = answer[min(read.Offset, uint64(len(answer))):]
	return answer[:min(len(answer), s.maxAnswerBytes())]
}
