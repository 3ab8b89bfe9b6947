package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/actors/internal/process/outside"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// FreeSpace returns how much more the journal's account or, if it is not outside, this process's disk would take.
func (l *Link) FreeSpace(ctx context.Context) (bytes uint64, known bool) {
	if l.IsOutside() {
		return l.outside.FreeSpace(ctx, l.streams.Replicas)
	}
	free := l.config.Disk.FreeForJournal()
	if free == nil {
		return 0, false
	}
	return *free, true
}

// BlameDisk names the cause of a failed append that the journal's server does not pass on.
func (l *Link) BlameDisk(err error) error {
	switch {
	case !errors.Is(err, persistence.ErrOutcomeUnknown):
		return err
	case l.IsOutside():
		return outside.BlameAccount(err, l.streams.Replicas)
	case l.IsClustered():
		// A cluster's nodes each tell of their own disk, and need no restart.
		return err
	}
	if free := l.config.Disk.FreeForJournal(); free != nil && *free < messages.MaxEntryBytes {
		return fmt.Errorf("the disk is full at %s: make room and start it again; nothing acknowledged is lost: %w",
			l.config.Dir.Path(), err)
	}
	return err
}
