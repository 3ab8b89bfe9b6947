package broker

import (
	"errors"
	"fmt"
	"maps"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/messages/events"
)

// CheckInvariants compares every index, count and account with the rows. It is for tests, and holds
// the whole state in memory. It reads rows in a fixed order, never a map's, since that order decides what the cache
// keeps, and so when a write-back is due.
func (b *Broker) CheckInvariants() error {
	var problems error
	failure := b.run(func() {
		problems = errors.Join(b.groups.Check(), b.scheduler.Check(), b.scopes.Check(), b.receipts.Check(),
			b.checkHolders(), b.indexes.Check(b.groups), b.ticks.Check(), b.routes.Check())
	})
	if err := errors.Join(failure, problems); err != nil {
		return err
	}
	return b.checkAgainstCopy()
}

// holderCount counts the rows that hold each large body.
type holderCount map[uint64]int

func (holderCount) Add(*events.Event) {}

func (c holderCount) AddBody(body content.Body) uint32 {
	if body.ID() != 0 {
		c[body.ID()]++
	}
	return 0
}

func (b *Broker) checkHolders() error {
	found := holderCount{}
	b.writeParts(found)
	if counted := b.holdings.Holders(); !maps.Equal(found, counted) {
		return fmt.Errorf("large bodies count the holders %v, but have %v", counted, found)
	}
	return nil
}

// checkAgainstCopy finds sums that have drifted, since a copy adds up only what is there.
func (b *Broker) checkAgainstCopy() error {
	image := b.Freeze()
	defer image.Close()
	copied := New(Config{Logger: b.config.Logger})
	var failure error
	err := image.Write(func(entry *events.Entry) bool {
		failure = copied.Thaw(image.Position, []*events.Entry{entry})
		return failure == nil
	})
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	if b.StateBytes() != copied.StateBytes() || b.dead.Len() != copied.dead.Len() {
		return fmt.Errorf("the state counts %d bytes and %d dead letters, but its copy %d and %d",
			b.StateBytes(), b.dead.Len(), copied.StateBytes(), copied.dead.Len())
	}
	return nil
}
