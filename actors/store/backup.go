package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/parley/parley/actors/internal/rebuild"
	"github.com/parley/parley/persistence"
)

// Extent tells what a backup, or a restored store, holds.
type Extent struct {
	Broker string `json:"broker"`
	// OldestPosition is where its history starts, and Position where it ends.
	OldestPosition uint64 `json:"oldest_position"`
	Position       uint64 `json:"position"`
}

// Backup writes a new file, private to the user, with every commit that was acknowledged before the
// call. Without history, it starts at the latest snapshot. The file appears only when it is whole.
func (s *Store) Backup(ctx context.Context, path string, withHistory bool) (_ Extent, err error) {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return Extent{}, errors.Join(fmt.Errorf("%s is there already; a backup replaces nothing", path), err)
	}
	from, release := s.holding(ctx)
	defer release()
	history, err := rebuild.Kept(ctx, from.Reader)
	if err != nil {
		return Extent{}, err
	}
	selection := persistence.Selection{Snapshots: history.Snapshots, Start: history.Start(), Last: history.Last}
	if count := len(history.Snapshots); !withHistory && count > 0 {
		selection.Snapshots, selection.Start = history.Snapshots[count-1:], history.Snapshots[count-1].Cursor
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-*")
	if err != nil {
		return Extent{}, err
	}
	defer func() {
		if err != nil {
			_, _ = file.Close(), os.Remove(file.Name())
		}
	}()
	end, err := from.metered(history.Bytes, selection).WriteBackup(ctx, file, s.Broker, selection)
	if err == nil {
		// The mark tells if the journal has lost its end.
		_, err = from.Read(ctx, end, func(persistence.Record) error { return io.EOF })
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return Extent{}, fmt.Errorf("copy the journal: %w", err)
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return Extent{}, err
	}
	if err := errors.Join(os.Rename(file.Name(), path), persistence.SyncFolder(filepath.Dir(path))); err != nil {
		return Extent{}, err
	}
	return Extent{Broker: s.Broker, OldestPosition: uint64(selection.Start.Position), Position: uint64(end.Position)}, nil
}
