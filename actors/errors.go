package actors

import (
	"github.com/parley/parley/actors/internal/process/leader"
	"github.com/parley/parley/actors/internal/process/outside"
)

var (
	// ErrNotLeading means that this process does not lead its broker.
	ErrNotLeading = leader.ErrNotLeading
	// ErrJournalOpen means that the broker's clients could read, change or delete the journal.
	ErrJournalOpen = outside.ErrOpen
	// ErrJournalUnchecked means that it cannot be seen whether the journal's servers fsync.
	ErrJournalUnchecked = outside.ErrUnchecked
)
