package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// The values of [embedded.Layout.Unfinished].
const restoring, repairing = "restore", "repair"

// Restore makes a data directory from the store, which is a backup. The directory must not hold a
// journal. Transactions and generated names from after the backup are never taken for new ones.
// Until a restore has finished, no broker starts on the directory, and another restore may take it.
func (s *Store) Restore(ctx context.Context, dataDir string) (_ Extent, err error) {
	defer func() { err = explainDiskFull(err, dataDir) }()
	if err := embedded.MakeForOwner(dataDir); err != nil {
		return Extent{}, fmt.Errorf("create the data directory: %w", err)
	}
	dir, err := embedded.Lock(dataDir)
	if err != nil {
		return Extent{}, err
	}
	defer func() { err = errors.Join(err, dir.Unlock()) }()
	layout, _ := embedded.ReadLayout(dataDir)
	isThere := func(name string) bool { return exists(dir.Path(name)) }
	if layout.Unfinished != restoring && slices.ContainsFunc(storeNames(dir), isThere) {
		return Extent{}, fmt.Errorf("%s: %w; restore into a new directory", dataDir, persistence.ErrExists)
	}
	if err := dir.SetLayout(embedded.Layout{Broker: s.Broker, Unfinished: restoring}); err != nil {
		return Extent{}, err
	}
	restoration, err := s.RestorationIn(ctx, dir.Path(embedded.ScratchFolder))
	err = errors.Join(err, os.RemoveAll(dir.Path(embedded.ScratchFolder)))
	if err == nil {
		err = s.restoreInto(ctx, dir, restoration)
	}
	if err != nil {
		return Extent{}, err
	}
	extent := Extent{
		Broker:         s.Broker,
		OldestPosition: uint64(restoration.Selection.Start.Position),
		Position:       uint64(restoration.End.Position),
	}
	return extent, dir.SetLayout(embedded.Layout{Broker: s.Broker})
}

// storeNames are what a data directory holds of the broker's own.
func storeNames(dir *embedded.Directory) []string {
	return []string{embedded.JournalFolder, filepath.Base(dir.MarkFile()), embedded.LayoutFile}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Restoration loads the store's state, which shows that it can be, and returns what copies it to a
// journal anywhere.
func (s *Store) Restoration(ctx context.Context) (*persistence.Restoration, error) {
	return s.RestorationIn(ctx, "")
}

// RestorationIn is [Store.Restoration] with another folder than the system's for the temporary files
// of a large state.
func (s *Store) RestorationIn(ctx context.Context, folder string) (_ *persistence.Restoration, err error) {
	history, err := rebuild.Kept(ctx, s.Reader)
	if err := errors.Join(append(s.lostManifests(history), err)...); err != nil {
		return nil, err
	}
	state, err := s.builder(folder, history.BytesToRebuild()).Load(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	selection := persistence.Selection{
		Snapshots: history.Snapshots,
		Start:     history.Start(),
		Last:      state.Tail.End.Sequence,
	}
	return s.plan(selection, history.Bytes, state, "backup")
}

func (s *Store) plan(
	selection persistence.Selection, recordBytes uint64, state *rebuild.State, from string,
) (*persistence.Restoration, error) {
	leap := broker.Leap{Now: time.Now(), Random: rand.Uint32()}
	mark, markErr := s.Mark()
	entry, err := state.Broker.Restored(from, leap).MarshalVT()
	return &persistence.Restoration{
		From: s.metered(recordBytes, selection), Selection: selection, End: state.Tail.End, Entry: entry, By: "restore",
		Epoch: persistence.Epoch(leap.Past(uint64(max(state.Tail.End.Epoch, mark.Epoch)))),
	}, errors.Join(markErr, err)
}

// restoreInto replaces whatever journal the directory has. If it fails, it gives the room back.
func (s *Store) restoreInto(ctx context.Context, dir *embedded.Directory, restoration *persistence.Restoration) error {
	removeJournal := func() error {
		return errors.Join(os.RemoveAll(dir.Path(embedded.JournalFolder)), os.RemoveAll(dir.MarkFile()))
	}
	if err := removeJournal(); err != nil {
		return err
	}
	ctx, log, explain := watchDiskFull(ctx)
	if err := explain(s.fillJournal(ctx, dir, restoration, log)); err != nil {
		return errors.Join(explainDiskFull(err, dir.Path()), removeJournal())
	}
	return nil
}

func (s *Store) fillJournal(
	ctx context.Context, dir *embedded.Directory, restoration *persistence.Restoration, log *slog.Logger,
) error {
	err := embedded.FillJournal(dir, log, func(server *embedded.Server) error {
		config, err := journalConfig(server, dir, s.Broker)
		if err == nil {
			_, err = restoration.Copy(ctx, config)
		}
		return err
	})
	if err != nil {
		return err
	}
	server, err := embedded.StartJournal(dir, log)
	if err != nil {
		return err
	}
	config, err := journalConfig(server, dir, s.Broker)
	if err == nil {
		err = restoration.Finish(ctx, config)
	}
	server.Stop()
	return errors.Join(err, embedded.SyncTree(dir.Path(embedded.JournalFolder)))
}
