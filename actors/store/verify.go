package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/actors/internal/edge/remote"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/persistence"
)

// Findings is the outcome of [Store.Verify].
type Findings struct {
	// Extent is the last unbroken stretch of history, which is all of it if nothing is wrong.
	Extent
	// Time is that of the entry at Position.
	Time time.Time `json:"time,omitzero"`
	// Reached is the highest position that the journal is known to have had. If it is above
	// Position, acknowledged commits are lost.
	Reached uint64 `json:"reached"`
	// Snapshots counts the good ones in that stretch.
	Snapshots int `json:"snapshots"`
	// Unfinished counts snapshots that are being written, or that a crash left half written or half removed.
	// The broker does without them.
	Unfinished int `json:"unfinished_snapshots,omitzero"`
	// Recoverable is false if nothing is left to start from.
	Recoverable bool `json:"recoverable"`
	// Problems is empty if all is well.
	Problems []string `json:"problems"`
}

// verifier walks a store from its oldest history to its end. After damage it goes on at the next
// good snapshot.
type verifier struct {
	*Store
	builder  rebuild.Builder
	history  rebuild.History
	problems []string
	// state is nil until a start has been found. It stays where a break leaves it.
	state     *rebuild.State
	broken    bool
	selection persistence.Selection
}

// Verify reads the whole chain, applies it, and compares each snapshot with the state at its
// position. The error is for what keeps it from looking; what it finds is in the findings.
func (s *Store) Verify(ctx context.Context) (Findings, error) {
	held, release := s.holding(ctx)
	defer release()
	v := &verifier{Store: held}
	findings, err := v.run(ctx, "")
	return findings, errors.Join(err, v.close())
}

// close frees the verifier's state.
func (v *verifier) close() error {
	if v.state == nil {
		return nil
	}
	return v.state.Close()
}

// run keeps large states in a temporary folder in scratchParent.
func (v *verifier) run(ctx context.Context, scratchParent string) (_ Findings, err error) {
	s := v.Store
	v.problems = []string{}
	v.broken = true
	v.history, err = rebuild.Kept(ctx, s.Reader)
	if err != nil {
		return Findings{}, err
	}
	totalBytes := v.history.Bytes
	for _, snapshot := range v.history.Snapshots {
		totalBytes += snapshot.Bytes
	}
	v.builder = s.builder(scratchParent, totalBytes)
	lost := s.lostManifests(v.history)
	for _, problem := range lost {
		v.note(problem)
	}
	if err := v.walk(ctx); err != nil {
		return Findings{}, err
	}
	mark, err := s.Mark()
	findings := Findings{
		Extent:    Extent{Broker: s.Broker},
		Reached:   uint64(mark.Position),
		Snapshots: len(v.selection.Snapshots),
		Problems:  v.problems,
	}
	findings.Unfinished = len(v.history.Broken) - len(lost)
	findings.Recoverable = v.state != nil
	if v.state != nil {
		v.selection.Last = v.state.Tail.End.Sequence
		findings.OldestPosition = uint64(v.selection.Start.Position)
		findings.Position = uint64(v.state.Tail.End.Position)
		findings.Time = v.state.Broker.Now()
	}
	for _, snapshot := range v.history.Snapshots {
		findings.Reached = max(findings.Reached, uint64(snapshot.Cursor.Position))
	}
	findings.Reached = max(findings.Reached, findings.Position)
	return findings, err
}

// lostManifests returns the snapshots of the history that had a manifest and have none now.
func (s *Store) lostManifests(history rebuild.History) (problems []error) {
	_, isBackup := s.Contents.(*persistence.Backup)
	// A running broker has removed them, but JetStream goes on listing what it cut from a damaged block.
	_, running := s.Contents.(remote.Contents)
	for _, name := range history.Broken {
		if isBackup || !running && persistence.WasFinished(name, history.Snapshots, history.First) {
			problem := fmt.Errorf("%w %s: its manifest is lost or altered", persistence.ErrBadSnapshot, name)
			problems = append(problems, problem)
		}
	}
	return problems
}

func (v *verifier) walk(ctx context.Context) (err error) {
	switch base := v.history.Base(); {
	case v.history.First <= 1:
		v.state, err = v.builder.From(ctx, nil)
		v.broken = false
	case base == nil || base.Cursor.Sequence+1 != v.history.First:
		const problem = "the journal starts at record %d, and no snapshot stands there: " +
			"its start or that snapshot is gone"
		v.note(fmt.Errorf(problem, v.history.First))
	}
	for _, snapshot := range v.history.Snapshots {
		if err == nil {
			err = v.advance(ctx, rebuild.ReadingTo(v.builder.Reader, snapshot.Cursor.Sequence))
		}
		if err == nil {
			err = v.compare(ctx, snapshot)
		}
	}
	if err != nil {
		return err
	}
	return v.advance(ctx, v.builder.Reader.Read)
}

func (v *verifier) note(problem error) { v.problems = append(v.problems, problem.Error()) }

func (v *verifier) advance(ctx context.Context, read rebuild.Reading) error {
	if v.broken {
		return nil
	}
	err := rebuild.Each(ctx, read, v.state.Tail.End, func(record rebuild.Decoded) error {
		v.state.Tail.End = record.End
		return v.state.Replay(record.Entries)
	})
	_, v.broken = errors.AsType[*persistence.DamageError](err)
	if v.broken {
		v.note(err)
		return nil
	}
	return err
}

func (v *verifier) compare(ctx context.Context, snapshot *persistence.Snapshot) (err error) {
	loaded, err := v.builder.From(ctx, snapshot)
	if err == nil {
		defer func() {
			if loaded != v.state {
				err = errors.Join(err, loaded.Close())
			}
		}()
		err = v.CheckSnapshot(ctx, snapshot)
	}
	switch {
	case errors.Is(err, persistence.ErrBadSnapshot):
		v.note(err)
		return nil
	case err != nil:
		return err
	case v.broken:
		if err := v.close(); err != nil {
			return err
		}
		v.state = loaded
		v.broken = false
		v.selection = persistence.Selection{Start: snapshot.Cursor}
	default:
		want, journalErr := v.state.Broker.Freeze().Fingerprint()
		got, snapshotErr := loaded.Broker.Freeze().Fingerprint()
		if err := errors.Join(journalErr, snapshotErr); err != nil {
			return err
		}
		if got != want || snapshot.Cursor != v.state.Tail.End {
			v.note(fmt.Errorf("snapshot %s holds %s, but the journal gives %s", snapshot.Name, got, want))
			return nil
		}
	}
	v.selection.Snapshots = append(v.selection.Snapshots, snapshot)
	return nil
}
