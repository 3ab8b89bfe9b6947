package process

import (
	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/process/clients"
	"github.com/parley/parley/actors/internal/process/journal"
	"github.com/parley/parley/actors/internal/process/leader"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/messages"
)

func (p *Process) clientsConfig() clients.Config {
	config := &p.config
	return clients.Config{
		Broker:            config.Broker,
		Outside:           config.NATS,
		Listen:            config.Listen,
		ConfigFile:        config.NATSConfig,
		Account:           config.Account,
		Cluster:           config.Cluster,
		TokenInURL:        config.Forked,
		Shared:            config.shared(),
		UnreadBytes:       config.Memory.Unread,
		Dir:               p.dir,
		Logger:            config.Logger,
		Behind:            p.current.IsBehind,
		MayOverflow:       p.mayOverflow,
		ConnectionChanged: p.current.ExcuseLocks,
	}
}

// mayOverflow lets requests go to the disk only while this process leads. Before that, the space that
// must stay free is not known.
func (p *Process) mayOverflow() bool {
	return p.current.Load() != nil && p.disk.FitsSpool(p.current.Reserve())
}

func (p *Process) journalConfig() journal.Config {
	config := &p.config
	return journal.Config{
		Broker:       config.Broker,
		Cluster:      config.Cluster,
		Outside:      config.Outside,
		Restore:      config.Restore,
		ServerMemory: config.Memory.Node,
		Clients:      p.clients.Conn(),
		Dir:          p.dir,
		Disk:         p.disk,
		Logger:       config.Logger,
	}
}

func (p *Process) stateConfig() localstate.Config {
	config := &p.config
	return localstate.Config{
		Core: broker.Config{
			Name:       config.Broker,
			Limits:     p.clients.Limits(), // Only the first ones: the engine follows changes.
			Logger:     config.Logger,
			MaxMemory:  config.Memory.Total,
			Describe:   p.describe,
			Outside:    config.Outside != nil,
			CacheBytes: config.RowCacheBytes,
			RealClock:  p.clock.IsReal(),
		},
		CacheBytes: config.Memory.Store,
		Journal:    p.journal,
		Dir:        p.dir,
		Disk:       p.disk,
		Logger:     config.Logger,
		Reached:    p.reached,
	}
}

// describe adds to a status what the core cannot know.
func (p *Process) describe(status *messages.Status) {
	if l := p.current.Load(); l != nil && status.Resources != nil {
		l.Describe(status.Resources)
	}
	status.Clock = p.clock.Gap(status.Time)
	if p.node != nil {
		status.Nodes = p.node.List(status.Position)
	}
}

// reached returns the sequence of the last record that the state has, or 0 while it is being loaded.
func (p *Process) reached() uint64 {
	if l := p.current.Load(); l != nil {
		return l.Cursor().Sequence
	}
	if p.node != nil {
		return p.node.Followed()
	}
	return 0
}

func (p *Process) leaderConfig() leader.Config {
	config := &p.config
	return leader.Config{
		Broker:       config.Broker,
		History:      config.History,
		HistoryBytes: config.HistoryBytes,
		Memory:       config.Memory,
		Forked:       config.Forked,
		AdvanceClock: config.AdvanceClock,
		Clock:        p.clock,
		Clients:      p.clients,
		Journal:      p.journal,
		State:        p.state,
		Disk:         p.disk,
		Eraser:       p.eraser,
		Stats:        &p.stats,
		Logger:       config.Logger,
		Current:      &p.current,
	}
}
