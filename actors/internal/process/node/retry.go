package node

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/process/cluster"
	"github.com/parley/parley/actors/internal/process/diskspace"
	"github.com/parley/parley/actors/internal/process/journal"
	"github.com/parley/parley/actors/internal/storage/diskstore"
	"github.com/parley/parley/persistence"
)

const (
	retryPause = 100 * time.Millisecond
	// damagePatience is how long other replicas are tried before damage halts a node.
	damagePatience = 30 * time.Second
	// warningInterval spaces the warnings of a node that waits.
	warningInterval = 5 * time.Second
)

// pauseOrHalt returns an error that must halt the node. After any other it pauses.
func (n *Node) pauseOrHalt(ctx context.Context, err error) error {
	_, damaged := errors.AsType[*persistence.DamageError](err)
	switch {
	case err == nil, ctx.Err() != nil:
		return nil
	case journal.IsPermanent(err), errors.Is(err, broker.ErrUnknownEvent):
		return err
	case damaged && n.damagedSince.IsZero():
		n.damagedSince = time.Now()
	case damaged && (time.Since(n.damagedSince) > damagePatience || !n.journal.IsReplicated()):
		return err
	}
	// A cluster that is starting or electing fails in many ways, for some seconds.
	n.warnOfWait("waiting for the journal", err)
	if opened := n.journal.Journal(); damaged && opened != nil && time.Since(n.damagedSince) > time.Second {
		asking, cancel := context.WithTimeout(ctx, cluster.AskTimeout)
		defer cancel()
		_ = opened.StepDown(asking) // The next read tells whether it helped.
		background.Pause(ctx, time.Second)
	}
	if diskstore.DiskFull(err) {
		background.Pause(ctx, diskspace.RetryPause)
	}
	background.Pause(ctx, retryPause)
	return nil
}

func (n *Node) warnOfWait(message string, cause error) {
	if time.Since(n.lastWarning) > warningInterval {
		n.lastWarning = time.Now()
		n.logger.Warn(message, "node", n.name, "error", cause)
	}
}
