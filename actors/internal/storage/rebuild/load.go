package rebuild

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/storage/diskstore"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/persistence"
)

// checkpointVersion changes with the layout of a checkpoint or of the tail's rows.
const checkpointVersion = 1

var (
	layout        = [2]uint64{checkpointVersion, broker.Layout}
	checkpointKey = []byte{table.Reserved, 'p'}
)

// checkpoint is where in the journal a store's rows stand. It is written with them.
type checkpoint struct {
	Layout [2]uint64
	// The rows hold all entries up to Before, and perhaps more, up to the tail's end. A leader copies the rows
	// between two requests, when it does not know yet where the record will end.
	Before persistence.Cursor
	Tail   index.TailHeader
	Purged uint64
}

func (p checkpoint) encode() []byte {
	encoded, _ := binary.Append(nil, binary.LittleEndian, p) // All its fields have a fixed size.
	return encoded
}

// Why a store is not used.
var (
	errUnusable     = errors.New("the state's store cannot be used")
	errNoCheckpoint = fmt.Errorf("%w: it is empty or unfinished", errUnusable)
	errLayout       = fmt.Errorf("%w: another build of Parley wrote it", errUnusable)
	errOffChain     = fmt.Errorf("%w: it stands at a record that this journal does not have", errUnusable)
	errBehind       = fmt.Errorf("%w: it is too far behind", errUnusable)
)

// Load returns the state at the journal's end. It goes on from a store that was kept, if that is not
// nil and is good. Otherwise it closes that, and rebuilds the state on a new one.
func (b Builder) Load(ctx context.Context, kept table.Store) (*State, error) {
	history, err := Kept(ctx, b.Reader)
	if err != nil {
		if kept != nil {
			err = errors.Join(err, kept.Close())
		}
		return nil, err
	}
	if kept != nil {
		state, err := b.resume(ctx, kept, history)
		if !callsForRebuild(err) {
			return state, err
		}
		if !errors.Is(err, errNoCheckpoint) {
			b.Core.Logger.Warn("rebuilding the state from the journal", "reason", err)
		}
	}
	b = b.metered(history.BytesToRebuild())
	state, err := b.Latest(ctx, history)
	if err != nil {
		return nil, err
	}
	err = state.Advance(ctx, b.Reader.Read)
	if err != nil {
		return nil, errors.Join(err, state.Close())
	}
	return state, nil
}

func callsForRebuild(err error) bool {
	return errors.Is(err, errUnusable) || errors.Is(err, table.ErrStore) && !diskstore.DiskFull(err)
}

func (b Builder) metered(total uint64) Builder {
	if b.Progress != nil {
		b.Reader = b.Reader.Metered(total, b.Progress)
	}
	return b
}

// resume closes the store if it fails.
func (b Builder) resume(ctx context.Context, store table.Store, history History) (*State, error) {
	at, err := b.checkpointOf(ctx, store, history)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	s, err := b.open(store)
	if err != nil {
		return nil, err
	}
	err = b.metered(history.BytesAfter(at.Before.Sequence)).catchUp(ctx, s, at, history)
	if err == nil {
		return s, nil
	}
	damage, damaged := errors.AsType[*persistence.DamageError](err)
	latest := history.Latest()
	// A rebuild helps if a snapshot stands beyond the damage, or if a record cannot be applied to these rows.
	bypassed := damaged && latest != nil && latest.Cursor.Sequence > damage.LastGood.Sequence
	doubted := s.Spoiled && !errors.Is(err, broker.ErrUnknownEvent) && !errors.Is(err, table.ErrStore)
	if bypassed || doubted || errors.Is(err, persistence.ErrTrimmed) {
		err = fmt.Errorf("%w: %w", errUnusable, err)
	}
	return nil, errors.Join(err, s.Close())
}

// checkpointOf returns a store's checkpoint, or why the store cannot be used.
func (b Builder) checkpointOf(ctx context.Context, store table.Store, history History) (at checkpoint, err error) {
	encoded, err := store.Get(checkpointKey)
	if err != nil {
		return at, err
	}
	if encoded == nil {
		return at, errNoCheckpoint
	}
	_, err = binary.Decode(encoded, binary.LittleEndian, &at)
	if err != nil || at.Layout != layout {
		return at, errLayout
	}
	end := at.Tail.End
	// Records take longer to apply than a snapshot of their size, but a small store is not worth a warning.
	const slackBytes = 16 << 20
	if end.Sequence+1 < history.First || history.BytesAfter(end.Sequence) > history.BytesToRebuild()+slackBytes {
		return at, errBehind
	}
	for _, snapshot := range history.Snapshots {
		// Its record may have been trimmed.
		if snapshot.Cursor == end && end.Sequence <= history.Last {
			return at, nil
		}
	}
	held, err := b.Reader.Holds(ctx, end)
	if err == nil && !held {
		return at, errOffChain
	}
	return at, err
}

func (b Builder) catchUp(ctx context.Context, s *State, at checkpoint, history History) (err error) {
	s.Tail, err = index.LoadTail(s.store, at.Tail)
	if err != nil {
		return err
	}
	if latest := history.Latest(); latest != nil {
		s.Tail.Forget(latest.Cursor.Sequence)
	}
	s.Resumed = at.Tail.End
	s.Purged.Store(at.Purged)
	s.stored = true
	s.saved.Store(at.Tail.End.Sequence)
	err = b.finishRecords(ctx, s, at)
	if err != nil {
		return err
	}
	return s.Advance(ctx, b.Reader.Read)
}

// finishRecords applies the entries that the tail has and the rows lack.
func (b Builder) finishRecords(ctx context.Context, s *State, at checkpoint) error {
	end := at.Tail.End
	if s.Broker.Position() == uint64(end.Position) {
		return nil
	}
	_, err := b.Reader.ReadTo(ctx, at.Before, end.Sequence, func(record persistence.Record) error {
		if uint64(record.End.Position) <= s.Broker.Position() || uint64(record.First) > s.Broker.Position()+1 {
			return nil
		}
		record.Entries = record.Entries[s.Broker.Position()+1-uint64(record.First):]
		decoded, err := Decode(record)
		if err != nil {
			return err
		}
		err = s.Broker.Replay(decoded.Entries)
		s.Spoiled = err != nil
		return err
	})
	if err == nil && s.Broker.Position() != uint64(end.Position) {
		return errOffChain
	}
	return err
}
