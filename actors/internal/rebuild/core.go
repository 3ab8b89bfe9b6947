package rebuild

import (
	"iter"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/table"
)

// The core does not keep its state in tables yet, so nothing is written back.

const coreHasTables, brokerLayout = false, 0

func openBroker(config broker.Config, _ table.Store) (*broker.Broker, error) {
	return broker.New(config), nil
}
func setCache(*broker.Config, int)     {}
func stateBytes(*broker.Broker) int    { return 0 }
func tablesOf(*broker.Broker) noTables { return noTables{} }

type noTables struct{ Limit int }

func (noTables) WriteBackDue() bool            { return false }
func (noTables) UnwrittenBytes() int           { return 0 }
func (noTables) Stats() noTables               { return noTables{} }
func (noTables) BeginWriteBack() rowsWriteBack { return nil }

type rowsWriteBack interface {
	Store(iter.Seq2[[]byte, []byte]) error
	Abandon()
}
