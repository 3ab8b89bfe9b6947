package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/actors/internal/storage/rebuild"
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
	if _, err := os.Lstat(path); err == nil {
		return Extent{}, alreadyThere(path)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return Extent{}, err
	}
	defer func() { err = explainDiskFull(err, filepath.Dir(path)) }()
	file, err := createBackupFile(path)
	if err != nil {
		return Extent{}, err
	}
	defer file.discard()
	extent, err := s.BackupTo(ctx, file, withHistory)
	if err == nil {
		err = file.publish(path)
	}
	if err != nil {
		return Extent{}, err
	}
	return extent, nil
}

func alreadyThere(path string) error {
	return fmt.Errorf("%s is there already; a backup replaces nothing", path)
}

// BackupTo is like [Store.Backup], to a writer. After an error, what it has written is no backup,
// and a restore refuses it.
func (s *Store) BackupTo(ctx context.Context, to io.Writer, withHistory bool) (Extent, error) {
	from, release := s.holding(ctx)
	defer release()
	history, err := rebuild.Kept(ctx, from.Reader)
	if err != nil {
		return Extent{}, err
	}
	selection := persistence.Selection{Snapshots: history.Snapshots, Start: history.Start(), Last: history.Last}
	if count := len(history.Snapshots); !withHistory && count > 0 {
		selection.Snapshots = history.Snapshots[count-1:]
		selection.Start = history.Snapshots[count-1].Cursor
	}
	var indexed uint64
	if latest := history.Latest(); latest != nil {
		indexed = latest.Cursor.Sequence
	}
	selection.TailIndex = index.TailPages(ctx, from.Reader, indexed, history.Last)
	// The mark tells if the journal has lost its end, which must be known before the backup is whole.
	checkEnd := func(end persistence.Cursor) error {
		_, err := from.Read(ctx, end, func(persistence.Record) error { return io.EOF })
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
	end, err := from.metered(history.Bytes, selection).WriteBackup(ctx, to, s.Broker, selection, checkEnd)
	if err != nil {
		return Extent{}, fmt.Errorf("copy the journal: %w", err)
	}
	return Extent{
		Broker:         s.Broker,
		OldestPosition: uint64(selection.Start.Position),
		Position:       uint64(end.Position),
	}, nil
}
