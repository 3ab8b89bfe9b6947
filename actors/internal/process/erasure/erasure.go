// Package erasure takes out of a process's files what a trim has taken out of history.
package erasure

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence/embedded"
)

// Eraser erases the files of one process. It is safe for concurrent use.
type Eraser struct {
	Dir *embedded.Directory
	// JournalServer is nil if the journal is outside.
	JournalServer *embedded.Server
	State         *localstate.Holder

	mutex   sync.Mutex
	forgets []func()
}

// OnErase has every erasure call forget, and wait for it.
func (e *Eraser) OnErase(forget func()) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.forgets = append(e.forgets, forget)
}

// Erase returns the places that it could not reach. They are named as on a node, unless that is empty.
// If the node's replica has a problem, nothing is erased, and that is given as the reason.
func (e *Eraser) Erase(ctx context.Context, request peers.Erasure, node string, problem error) []messages.Unreached {
	err := problem
	if err == nil && !request.DryRun {
		err = e.eraseFiles(ctx)
	}
	unreached, listErr := e.damagedStores(node)
	if err := errors.Join(err, listErr); err != nil {
		unreached = append(unreached, UnreachedNode(node, err))
	}
	return unreached
}

func (e *Eraser) eraseFiles(ctx context.Context) error {
	e.mutex.Lock()
	forgets := e.forgets
	e.mutex.Unlock()
	if e.JournalServer != nil {
		if err := e.JournalServer.Erase(ctx); err != nil {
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
		return e.State.Purge(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// damagedStores names those that repairs have set aside on this node.
func (e *Eraser) damagedStores(node string) (places []messages.Unreached, err error) {
	entries, err := os.ReadDir(e.Dir.Path())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), embedded.DamagedPrefix) {
			continue
		}
		reason := e.Dir.Path(entry.Name()) + ", which a repair has set aside, is yours to delete"
		if node != "" {
			reason = "on node " + node + ", " + reason
		}
		places = append(places, messages.Unreached{
			Kind: messages.UnreachedDamaged, Node: node, Name: entry.Name(), Reason: reason,
		})
	}
	return places, err
}

// UnreachedNode tells why a node, or a broker without nodes if the name is empty, has not erased its files.
func UnreachedNode(name string, cause error) messages.Unreached {
	which := "the broker"
	if name != "" {
		which = "node " + name
	}
	reason := fmt.Sprintf("%s has not erased its files: %v; trim again when it is well", which, cause)
	reason = messages.Clip(reason, messages.MaxReasonBytes)
	return messages.Unreached{Kind: messages.UnreachedNode, Node: name, Reason: reason}
}
