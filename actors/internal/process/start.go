package process

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/parley/parley/actors/internal/process/clients"
	"github.com/parley/parley/actors/internal/process/clock"
	"github.com/parley/parley/actors/internal/process/diskspace"
	"github.com/parley/parley/actors/internal/process/erasure"
	"github.com/parley/parley/actors/internal/process/journal"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/actors/internal/process/node"
	"github.com/parley/parley/actors/internal/process/standalone"
	"github.com/parley/parley/persistence/embedded"
)

// Start returns when the broker takes requests or stands by. The context bounds only the start.
func Start(ctx context.Context, config Config) (*Process, error) {
	p := &Process{config: config}
	p.stop = sync.OnceValue(p.undo.Run)
	if err := p.start(ctx); err != nil {
		return nil, errors.Join(err, p.stop())
	}
	return p, nil
}

func (p *Process) start(ctx context.Context) (err error) {
	if err := p.claimDirectory(); err != nil {
		return err
	}
	p.disk = &diskspace.Gauge{
		Path:           p.dir.Path(),
		JournalOutside: p.config.Outside != nil,
		MinFreeSetting: p.config.MinFreeBytes,
	}
	p.clock = clock.New(p.config.Clock, p.dir)
	p.undo.PushFunc(p.clock.KeepLastSeen())
	p.clients, err = clients.Open(ctx, p.clientsConfig(), &p.undo)
	if err != nil {
		return err
	}
	p.journal, err = journal.Connect(ctx, p.journalConfig(), &p.undo)
	if err != nil {
		return err
	}
	p.state = localstate.NewHolder(p.stateConfig())
	p.eraser = &erasure.Eraser{Dir: p.dir, JournalServer: p.journal.Server(), State: p.state}
	if p.config.shared() {
		return p.startNode(ctx)
	}
	return p.startStandalone(ctx)
}

func (p *Process) claimDirectory() (err error) {
	p.dir, err = embedded.Lock(p.config.DataDir)
	if err != nil {
		return err
	}
	p.undo.Push(p.dir.Unlock)
	if err := p.dir.Claim(p.config.layout()); err != nil {
		return err
	}
	return os.RemoveAll(p.ScratchDir())
}

func (p *Process) startStandalone(ctx context.Context) error {
	broker, err := standalone.Start(ctx, p.leaderConfig())
	if err != nil {
		return err
	}
	p.runUntilStopped(broker.Run)
	return nil
}

func (p *Process) startNode(ctx context.Context) (err error) {
	p.node, err = node.New(node.Config{Name: p.config.Node, Dir: p.dir, Leader: p.leaderConfig()}, &p.undo)
	if err != nil {
		return err
	}
	if err := p.node.Open(&p.undo); err != nil {
		return err
	}
	p.runUntilStopped(p.node.Run)
	return p.node.AwaitStart(ctx, p.done)
}

// runUntilStopped calls run in the background, beside the upkeep of the state's store. What run returns
// is the fault that halted it, if any.
func (p *Process) runUntilStopped(run func(context.Context) error) {
	running, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	var fault error
	go func() {
		defer close(done)
		stopUpkeep := p.state.StartUpkeep(running)
		defer stopUpkeep()
		fault = run(running)
	}()
	p.done = done
	p.undo.Push(func() error {
		stop()
		<-done
		return fault
	})
}
