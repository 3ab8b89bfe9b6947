package persistence_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parley/parley/persistence"
)

type fault int

const (
	noFault fault = iota
	loseRequest
	loseReply
	arriveLate
	refuseWhileInFlight
	faultKinds
)

// faultyStream is a stream in memory behind an unreliable network.
type faultyStream struct {
	persistence.Storage
	records   [][]byte
	late      []func()
	nextFault func() fault
}

func (s *faultyStream) land(sequence uint64, record []byte) error {
	if sequence != uint64(len(s.records))+1 {
		return persistence.ErrWrongSequence
	}
	s.records = append(s.records, record)
	return nil
}

func (s *faultyStream) Append(ctx context.Context, sequence uint64, record []byte) error {
	for _, arrive := range s.late {
		arrive()
	}
	s.late = nil
	record = bytes.Clone(record)
	arrive := func() { _ = s.land(sequence, record) }
	switch s.nextFault() {
	case noFault:
		return s.land(sequence, record)
	case refuseWhileInFlight:
		s.late = append(s.late, arrive)
		return persistence.ErrWrongSequence
	case arriveLate:
		s.late = append(s.late, arrive)
	case loseReply:
		arrive()
	case loseRequest, faultKinds:
	}
	<-ctx.Done()
	return ctx.Err()
}

func (s *faultyStream) Load(_ context.Context, sequence uint64) ([]byte, error) {
	if sequence > uint64(len(s.records)) {
		return nil, persistence.ErrAbsent
	}
	return s.records[sequence-1], nil
}

func (s *faultyStream) Extent(context.Context) (persistence.Extent, error) {
	return persistence.Extent{First: 1, Last: uint64(len(s.records))}, nil
}

// Scan loses every third delivery.
func (s *faultyStream) Scan(_ context.Context, span persistence.Span, each func(uint64, []byte) bool) error {
	for sequence := span.First; sequence <= uint64(len(s.records)); sequence++ {
		if sequence%3 != 0 && !each(sequence, s.records[sequence-1]) {
			break
		}
	}
	return nil
}

func (s *faultyStream) MaxBytes() int { return 1 << 10 }

func faultyJournal(t *testing.T) (*persistence.Journal, *faultyStream) {
	t.Helper()
	stream := &faultyStream{nextFault: func() fault { return noFault }}
	return persistence.New(stream, filepath.Join(t.TempDir(), "mark"), quiet), stream
}

func TestAppendsLandOnceWhateverTheNetworkDoes(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		journal, stream := faultyJournal(t)
		writer := lead(t, journal)
		random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Seeded on purpose.
		var want []string
		for i := range 100 {
			faults := random.IntN(5)
			stream.nextFault = func() fault {
				faults--
				if faults < 0 {
					return noFault
				}
				return fault(random.IntN(int(faultKinds)))
			}
			want = append(want, strconv.Itoa(i))
			check(t, writer.Append(t.Context(), record(want[i])))
			wantEntries(t, journal, want...)
		}
	})
}

func TestAppendGivesUpAfterFifteenSeconds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		journal, stream := faultyJournal(t)
		writer := lead(t, journal)
		stream.nextFault = func() fault { return loseRequest }
		start := time.Now()
		wantError(t, writer.Append(t.Context(), record("a")), persistence.ErrOutcomeUnknown)
		wantEqual(t, time.Since(start), 15*time.Second)

		stream.nextFault = func() fault { return noFault }
		wantError(t, writer.Append(t.Context(), record("b")), persistence.ErrOutcomeUnknown)
		wantEntries(t, journal)
	})
}

func TestTheMarkFollowsEachAppendWithoutAClose(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		journal, _ := faultyJournal(t)
		writer := lead(t, journal)
		for appends := 1; appends <= 4; appends++ {
			for range appends {
				check(t, writer.Append(t.Context(), record("a")))
			}
			synctest.Wait()
			mark, err := journal.Mark()
			check(t, err)
			wantEqual(t, mark, writer.Cursor())
		}
	})
}
