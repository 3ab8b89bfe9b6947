package node

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/process/erasure"
	"github.com/parley/parley/messages"
)

// EraseEverywhere has all nodes erase at once, and returns the places that they could not reach.
func (n *Node) EraseEverywhere(ctx context.Context, request peers.Erasure, nodes []messages.Node) []messages.Unreached {
	unreached := make([][]messages.Unreached, len(nodes))
	var erasing sync.WaitGroup
	for i, node := range nodes {
		erasing.Go(func() { unreached[i] = n.eraseOn(ctx, node.Name, request) })
	}
	erasing.Wait()
	return slices.Concat(unreached...)
}

func (n *Node) eraseOn(ctx context.Context, name string, request peers.Erasure) []messages.Unreached {
	if name == n.name {
		return n.eraseHere(ctx, request)
	}
	living := n.peers.Living()
	at := slices.IndexFunc(living, func(other peers.Heard) bool { return other.Node == name })
	if at < 0 {
		return []messages.Unreached{erasure.UnreachedNode(name, errors.New("it is absent"))}
	}
	unreached, err := n.peers.Erase(ctx, living[at], request)
	if err != nil {
		return []messages.Unreached{erasure.UnreachedNode(name, err)}
	}
	return unreached
}

func (n *Node) eraseHere(ctx context.Context, request peers.Erasure) []messages.Unreached {
	return n.eraser.Erase(ctx, request, n.name, n.member.Problem())
}
