package journal

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/process/outside"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/persistence"
)

// Open opens the journal, unless it is open. The newest part of its history index is read from storedRows.
func (l *Link) Open(ctx context.Context, storedRows func() table.Reader) error {
	if l.opened.Load() != nil {
		return nil
	}
	open := l.restoreAndOpen
	if l.IsOutside() {
		open = l.openOutside
	}
	journal, err := open(ctx)
	if err != nil {
		return err
	}
	journal.Tail = index.StoredTail(storedRows)
	l.opened.Store(journal)
	return nil
}

// openOutside opens the journal, if the servers that turn out to hold it are fit to.
func (l *Link) openOutside(ctx context.Context) (*persistence.Journal, error) {
	survey, err := l.outside.Survey(ctx)
	if err != nil {
		return nil, err
	}
	wanted, err := l.outside.ChooseReplicas(ctx)
	if err != nil {
		return nil, err
	}
	l.streams.Replicas = wanted
	journal, err := l.restoreAndOpen(ctx)
	if err != nil {
		return nil, outside.BlameAccount(err, wanted)
	}
	found, err := survey.CheckPlacement(ctx, l.streams)
	if err != nil {
		return nil, err
	}
	l.streams.Replicas = found
	l.config.Disk.SetCapacity(survey.Capacity(found))
	return journal, nil
}

func (l *Link) restoreAndOpen(ctx context.Context) (*persistence.Journal, error) {
	if _, err := os.Stat(l.config.Dir.MarkFile()); err != nil && l.config.Restore != "" {
		if err := l.restore(ctx); err != nil {
			return nil, fmt.Errorf("restore %s: %w", l.config.Restore, err)
		}
	}
	return persistence.Open(ctx, l.streams)
}

// IsPermanent reports whether an error of the journal is one that trying again will not mend.
func IsPermanent(err error) bool {
	return outside.IsPermanent(err) ||
		errors.Is(err, errBadBackup) ||
		errors.Is(err, persistence.ErrUnknownFormat) ||
		errors.Is(err, persistence.ErrExists) ||
		errors.Is(err, persistence.ErrUnfit)
}
