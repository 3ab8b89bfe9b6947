package actors

import (
	"context"
	"errors"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/diskstore"
)

// startAlone starts a broker that no other process may lead.
func (b *Broker) startAlone(ctx context.Context) error {
	t, err := b.loadAndLead(ctx)
	if err != nil {
		return err
	}
	b.runUntilStopped(func(ctx context.Context) error { return b.serveAlone(ctx, t) })
	return nil
}

func (b *Broker) loadAndLead(ctx context.Context) (*term, error) {
	state, err := b.load(ctx)
	if err != nil {
		return nil, err
	}
	t, err := b.lead(ctx, state, state.Apply)
	if err != nil {
		b.unload(state, err)
	}
	return t, err
}

// serveAlone returns when it is told to stop, or with a fault. A store that fails is none: it ends
// one term, and the journal gives the state for the next.
func (b *Broker) serveAlone(ctx context.Context, t *term) error {
	for {
		select {
		case <-ctx.Done():
		case <-t.engine.Done():
		}
		err := t.end()
		if !errors.Is(err, table.ErrStore) {
			b.unload(t.state, err)
			return err
		}
		// It counts the posts that come meanwhile, and fails only if the connection is closed.
		_ = b.watch.lookout.Listen()
		b.unload(t.state, err)
		t, err = b.leadAgain(ctx, err)
		if t == nil {
			return err
		}
	}
}

// leadAgain returns no term and no error if it is told to stop.
func (b *Broker) leadAgain(ctx context.Context, cause error) (*term, error) {
	for {
		if diskstore.DiskFull(cause) {
			b.config.Logger.Error("the disk is full, so no requests are taken until there is room", "error", cause)
			background.Pause(ctx, fullDiskPause)
		}
		select {
		case <-ctx.Done():
			return nil, nil
		default:
		}
		var t *term
		t, cause = b.loadAndLead(ctx)
		if cause == nil || !diskstore.DiskFull(cause) && ctx.Err() == nil {
			return t, cause
		}
	}
}
