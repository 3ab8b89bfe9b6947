package leader

import (
	"context"

	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/edge/relay"
	"github.com/parley/parley/actors/internal/edge/remote"
	"github.com/parley/parley/actors/internal/edge/spool"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/actors/internal/storage/keeper"
	"github.com/parley/parley/messages"
)

// newKeeper returns what takes a leader's snapshots and trims its history.
func (s *Starter) newKeeper(state *localstate.State) *keeper.Keeper {
	config := &s.config
	return keeper.New(keeper.Config{
		Journal:      config.Journal.Journal(),
		History:      config.History,
		HistoryBytes: config.HistoryBytes,
		MinFreeBytes: config.Disk.MinFree(),
		Free:         s.journalFreeSpace,
		Store:        s.storeDisk,
		Now:          config.Clock.Source.Now,
		Logger:       config.Logger,
	}, state.State)
}

func (s *Starter) journalFreeSpace(ctx context.Context) (bytes uint64, known bool) {
	if s.config.Journal.IsClustered() {
		return s.nodes.MajorityFreeSpace()
	}
	return s.config.Journal.FreeSpace(ctx)
}

// storeDisk returns the size of the state's store and, if the journal is outside, the space that it has left.
func (s *Starter) storeDisk() (bytes uint64, apart keeper.Disk) {
	bytes = s.config.State.StoreBytes()
	if s.config.Journal.IsOutside() {
		apart = s.config.Disk.Local()
	}
	return bytes, apart
}

// newGateway returns a leader's end of the clients' NATS, which does not listen yet.
func (s *Starter) newGateway(l *Leader) *gateway.Gateway {
	config := &s.config
	reader := config.Journal.Reader()
	side := remote.Verbs(reader, config.Clients.Limits, l.keeper.Hold)
	side[messages.VerbHandover] = s.admin.handOver
	side[messages.VerbTrim] = s.admin.trim
	side[messages.VerbClockAdvance] = s.admin.advanceClock
	side[messages.VerbClockReset] = s.admin.resetClock
	spoolHasRoom := func() bool { return config.Disk.FitsSpool(config.Current.Reserve()) }
	return gateway.New(gateway.Config{
		Conn:        config.Clients.Conn(),
		Broker:      config.Broker,
		Limits:      config.Clients.Limits,
		Logger:      config.Logger,
		Stats:       config.Stats,
		Side:        side,
		Epoch:       l.Epoch(),
		Lookout:     config.Clients.Lookout(),
		Permissions: config.Clients.Permissions(),
		JournalEnd:  l.writer.Cursor,
		ReadJournal: reader.Read,
		Spool:       spool.Config{Dir: config.Clients.SpoolDir(), HasRoom: spoolHasRoom},
		UnreadBytes: config.Memory.Unread,
		NoCourier:   config.Forked,
	})
}

func (s *Starter) startEngine(l *Leader) *engine.Engine {
	config := &s.config
	return engine.Start(engine.Config{
		Broker:        l.state.Broker,
		State:         l.state.State,
		Clock:         config.Clock.Source,
		Journal:       l.writer,
		RecordBytes:   config.Journal.Journal().MaxRecordBytes(),
		Limits:        config.Clients.Limits,
		Shared:        s.nodes != nil,
		OnStored:      l.keeper.OnStored,
		Prepare:       l.gateway.Prepare,
		AdmittedBytes: config.Memory.Admitted,
		UnstoredBytes: config.Memory.Unstored,
		Pressure:      l.keeper.Pressure,
	})
}

// startRelays runs a leader's sources and sinks.
func (s *Starter) startRelays(l *Leader) *relay.Relay {
	config := &s.config
	return relay.Start(relay.Config{
		Conn:        config.Clients.Conn(),
		Engine:      l.engine,
		Broker:      config.Broker,
		Limits:      config.Clients.Limits,
		Logger:      config.Logger,
		History:     config.History,
		Shared:      s.nodes != nil,
		Off:         config.Forked,
		PulledBytes: config.Memory.Pulled,
	})
}
