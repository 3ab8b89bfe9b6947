package broker

import (
	"testing"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// countingStore counts the rows that are read one by one.
type countingStore struct {
	*table.Memory
	singleReads int
}

func (s *countingStore) Get(key []byte) ([]byte, error) {
	s.singleReads++
	return s.Memory.Get(key)
}

func TestThePostsOfOneDeliveryAreReadTogether(t *testing.T) {
	const count = 400
	rows := table.NewMemory()
	c := newCoreOn(t, rows, 0)
	c.fill(count, postTogether)
	c.writeBack()

	store := &countingStore{Memory: rows}
	c = openCore(t, store, 64<<20, 2)
	delivery := c.take(messages.Receive{Max: new(count)})
	if len(delivery.Messages) != count || store.singleReads > count/4 {
		t.Errorf("%d messages took %d single reads", len(delivery.Messages), store.singleReads)
	}
}
