package actors

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence/embedded"
)

// trims is what a broker keeps for the admin verb trim.
type trims struct {
	underWay sync.Mutex

	mutex   sync.Mutex
	forgets []func()
}

// OnTrim has every [messages.Trim] call forget on this node, and wait for it. It is for whatever in
// the process keeps past states, as a history of package replay does until it is closed.
func (b *Broker) OnTrim(forget func()) {
	b.trims.mutex.Lock()
	defer b.trims.mutex.Unlock()
	b.trims.forgets = append(b.trims.forgets, forget)
}

// eraseEverywhere has all nodes erase at once.
func (b *Broker) eraseEverywhere(ctx context.Context, erasure peers.Erasure, nodes []messages.Node) []messages.Unreached {
	if b.node == nil {
		return b.eraseHere(ctx, erasure)
	}
	unreached := make([][]messages.Unreached, len(nodes))
	var erasing sync.WaitGroup
	for i, node := range nodes {
		erasing.Go(func() { unreached[i] = b.node.eraseOn(ctx, node.Name, erasure) })
	}
	erasing.Wait()
	return slices.Concat(unreached...)
}

func (n *node) eraseOn(ctx context.Context, name string, erasure peers.Erasure) []messages.Unreached {
	if name == n.name {
		return n.eraseHere(ctx, erasure)
	}
	living := n.peers.Living()
	at := slices.IndexFunc(living, func(other peers.Heard) bool { return other.Node == name })
	if at < 0 {
		return []messages.Unreached{unreachedNode(name, errors.New("it is absent"))}
	}
	unreached, err := n.peers.Erase(ctx, living[at], erasure)
	if err != nil {
		return []messages.Unreached{unreachedNode(name, err)}
	}
	return unreached
}

func unreachedNode(name string, cause error) messages.Unreached {
	which := "the broker"
	if name != "" {
		which = "node " + name
	}
	reason := fmt.Sprintf("%s has not erased its files: %v; trim again when it is well", which, cause)
	return messages.Unreached{Kind: messages.UnreachedNode, Node: name, Reason: messages.Clip(reason, messages.MaxReasonBytes)}
}

// eraseHere takes out of this node's files what history no longer has.
func (b *Broker) eraseHere(ctx context.Context, erasure peers.Erasure) []messages.Unreached {
	name := ""
	var err error
	if b.node != nil {
		name = b.node.name
		err = b.node.problem()
	}
	if err == nil && !erasure.DryRun {
		err = b.eraseFiles(ctx)
	}
	unreached, listErr := b.damagedStores(name)
	if err := errors.Join(err, listErr); err != nil {
		unreached = append(unreached, unreachedNode(name, err))
	}
	return unreached
}

func (b *Broker) eraseFiles(ctx context.Context) error {
	b.trims.mutex.Lock()
	forgets := b.trims.forgets
	b.trims.mutex.Unlock()
	if b.journalServer != nil {
		if err := b.journalServer.Erase(ctx); err != nil {
			return err
		}
	}
	// Only now can no replica serve the past again.
	forgotten := make(chan struct{})
	go func() {
		defer close(forgotten)
		for _, forget := range forgets {
			forget()
		}
	}()
	// Forgetting waits for the questions that are being answered, which a handover must not.
	select {
	case <-forgotten:
		return b.purgeStore(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// damagedStores names those that repairs have set aside on this node.
func (b *Broker) damagedStores(node string) (places []messages.Unreached, err error) {
	entries, err := os.ReadDir(b.dir.Path())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), embedded.DamagedPrefix) {
			continue
		}
		reason := b.dir.Path(entry.Name()) + ", which a repair has set aside, is yours to delete"
		if node != "" {
			reason = "on node " + node + ", " + reason
		}
		places = append(places, messages.Unreached{
			Kind: messages.UnreachedDamaged, Node: node, Name: entry.Name(), Reason: reason,
		})
	}
	return places, err
}
