// Package contenttest runs one part of the broker by itself, with nothing kept in memory.
package contenttest

import (
	"errors"
	"testing"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// Bench is what a part is built on.
type Bench struct {
	Tables *table.Set
	*content.Holdings
	// Now is the time of the next entry.
	Now int64

	t    testing.TB
	last *events.Entry
}

// New returns a bench with no part yet.
func New(t testing.TB) *Bench {
	t.Helper()
	tables := table.Open(table.NewMemory(), table.NoCache)
	return &Bench{Tables: tables, Holdings: content.New(tables, &change.Change{}), Now: 1, t: t, last: &events.Entry{}}
}

// Enter makes an entry of what decide does, and then leaves all rows to the store.
func (b *Bench) Enter(decide func()) *events.Entry {
	b.last = &events.Entry{Time: b.Now, LastDialog: b.last.LastDialog, LastMessage: b.last.LastMessage}
	b.Change.Start(b.last, b.Change.Position+1)
	decide()
	b.Keep()
	b.Change.TakeArena()
	if err := errors.Join(b.Tables.BeginWriteBack().Store(nil), b.Tables.AwaitWriteBack()); err != nil {
		b.t.Fatal(err)
	}
	b.Tables.Tidy()
	return b.last
}
