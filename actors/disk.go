package actors

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// blameDisk names the cause of a failed append that the journal's server does not pass on.
func (b *Broker) blameDisk(err error) error {
	if !errors.Is(err, persistence.ErrOutcomeUnknown) {
		return err
	}
	if free, known := b.freeDisk(context.Background()); known && free < messages.MaxEntryBytes {
		return fmt.Errorf("the disk is full at %s: make room and start it again; nothing acknowledged is lost: %w", b.dir.Path(), err)
	}
	return err
}
