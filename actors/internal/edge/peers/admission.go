package peers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parley/parley/persistence/embedded"
)

// ErrUndecided means that a node has yet to hear enough to know whether it may join.
var ErrUndecided = errors.New("too little is known of the cluster")

// Visit is what a node has found out before it joins its cluster.
type Visit struct {
	// Own is the node's beat, and RaftID what JetStream calls it.
	Own    Beat
	RaftID string
	// Members have joined, and Visitors have yet to. All are alive.
	Members, Visitors []Heard
	// Located is the roster that JetStream gives, which takes a majority, and NoJournal is set if it
	// says that there is none.
	Located   embedded.Roster
	NoJournal bool
	// Waited is set when any other node that is up has had the time to be heard.
	Waited bool
}

// Admit returns nil if the node may join, [ErrUndecided] if it must wait, and otherwise why it may not.
func (v Visit) Admit() error {
	const otherNodes = 2
	if v.hasNamesake() {
		return fmt.Errorf("another running node is called %q already", v.Own.Node)
	}
	others := v.others()
	roster := v.roster()
	own := v.Own.Roster
	switch {
	case len(others) == 0:
		return fmt.Errorf("%w: no other node is heard", ErrUndecided)
	case len(others) < otherNodes && !v.Waited:
		return fmt.Errorf("%w: only %s is heard", ErrUndecided, others[0].Node)
	case roster.Group != "" && own.Group != "" && roster.Group != own.Group:
		return v.refuseForeign()
	case roster.Group != "" && !v.isIn(roster):
		return fmt.Errorf("the cluster has no node %q, only %q; "+
			"to replace one, start under its name on an empty directory", v.Own.Node, roster.Nodes)
	case roster.Group != "", !v.Own.Empty:
		return nil
	// This is the first start, unless the others have a journal that they cannot tell of yet.
	case len(others) == otherNodes && (v.NoJournal || others[0].Empty || others[1].Empty):
		return nil
	}
	return fmt.Errorf("%w: a first start takes exactly three nodes, and the others are %q", ErrUndecided, Names(others))
}

// hasNamesake reports whether another running node has this one's name. A visitor with an empty directory does not
// count against a node with a journal.
func (v Visit) hasNamesake() bool {
	if slices.ContainsFunc(v.Members, func(member Heard) bool { return member.Node == v.Own.Node }) {
		return true
	}
	return slices.ContainsFunc(v.Visitors, func(visitor Heard) bool {
		return visitor.Node == v.Own.Node && (v.Own.Empty || !visitor.Empty)
	})
}

// others has one beat for each other name.
func (v Visit) others() (others []Heard) {
	for _, heard := range slices.Concat(v.Members, v.Visitors) {
		counted := slices.ContainsFunc(others, func(other Heard) bool { return other.Node == heard.Node })
		if heard.Node != v.Own.Node && !counted {
			others = append(others, heard)
		}
	}
	return others
}

// roster returns the most trustworthy roster that is known. In order: JetStream's, one that agrees with this node's,
// a member's, a visitor's.
func (v Visit) roster() embedded.Roster {
	if v.Located.Group != "" {
		return v.Located
	}
	var first embedded.Roster
	for _, other := range v.others() {
		if other.Roster.Group != "" && other.Roster.Group == v.Own.Roster.Group {
			return other.Roster
		}
		if first.Group == "" {
			first = other.Roster
		}
	}
	return first
}

// refuseForeign refuses a node with another cluster's journal. If the only other node is a visitor too, either could
// be the foreign one, so the verdict waits.
func (v Visit) refuseForeign() error {
	if others := v.others(); len(v.Members) == 0 && len(others) == 1 {
		return fmt.Errorf("%w: %s has the journal of another cluster", ErrUndecided, others[0].Node)
	}
	return errors.New("its data directory belongs to another cluster, or to this one before a restore; " +
		"correct the addresses of its peers, or start it on an empty directory")
}

func (v Visit) isIn(roster embedded.Roster) bool {
	return slices.ContainsFunc(roster.Nodes, func(node string) bool {
		return node == v.Own.Node || strings.Contains(node, v.RaftID)
	})
}
