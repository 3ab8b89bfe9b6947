package peers

import (
	"errors"
	"strings"
	"testing"

	"github.com/parley/parley/persistence/embedded"
)

func TestAdmit(t *testing.T) {
	const admitted, undecided = "", "too little is known"
	ours := embedded.Roster{Group: "ours", Nodes: []string{"n1", "n2", "n3"}}
	theirs := embedded.Roster{Group: "theirs", Nodes: ours.Nodes}
	unheard := embedded.Roster{Group: "ours", Nodes: []string{"name unknown (peerID: RAFT-ID)", "n1", "n2"}}
	empty := func(name string) Beat { return Beat{Node: name, Empty: true} }
	used := func(name string, roster embedded.Roster) Beat { return Beat{Node: name, Roster: roster} }
	// An earlier release tells no roster, and neither does a node that has just been upgraded.
	earlier := func(name string) Beat { return Beat{Node: name} }
	heard := func(beats ...Beat) (all []Heard) {
		for _, beat := range beats {
			all = append(all, Heard{Beat: beat})
		}
		return all
	}
	members := heard(used("n1", ours), used("n2", ours))
	earlierMembers := heard(earlier("n1"), earlier("n2"))

	for name, test := range map[string]struct {
		want  string
		visit Visit
	}{
		"alone":         {undecided, Visit{Own: used("n3", ours), Waited: true}},
		"first start":   {admitted, Visit{Own: empty("n3"), Visitors: heard(empty("n1"), empty("n2"))}},
		"last to join":  {admitted, Visit{Own: empty("n3"), Members: heard(empty("n1"), empty("n2"))}},
		"first of two":  {undecided, Visit{Own: empty("n3"), Visitors: heard(empty("n1")), Waited: true}},
		"first of four": {undecided, Visit{Own: empty("n4"), Visitors: heard(empty("n1"), empty("n2"), empty("n3"))}},
		"one node twice": {
			undecided, Visit{Own: empty("n3"), Members: heard(empty("n1")), Visitors: heard(empty("n1"))},
		},

		"restart":            {admitted, Visit{Own: used("n3", ours), Members: members}},
		"restart of two":     {admitted, Visit{Own: used("n3", ours), Visitors: members[:1], Waited: true}},
		"still listening":    {undecided, Visit{Own: used("n3", ours), Members: members[:1]}},
		"replacement":        {admitted, Visit{Own: empty("n3"), Members: members}},
		"mistyped":           {`no node "m3"`, Visit{Own: empty("m3"), Members: members}},
		"mistyped, all down": {`no node "m3"`, Visit{Own: empty("m3"), Visitors: members[:1], Waited: true}},
		"namesake":           {`called "n1"`, Visit{Own: empty("n1"), Members: members}},
		"namesake visits":    {`called "n1"`, Visit{Own: empty("n1"), Visitors: members}},
		"empty namesake":     {admitted, Visit{Own: used("n3", ours), Members: members, Visitors: heard(empty("n3"))}},

		"foreign":           {"another cluster", Visit{Own: used("n3", theirs), Members: members}},
		"word against word": {undecided, Visit{Own: used("n3", theirs), Visitors: members[:1], Waited: true}},
		"beside a foreigner": {
			admitted, Visit{Own: used("n3", ours), Visitors: heard(used("n1", theirs), used("n2", ours))},
		},

		"upgrade":                  {admitted, Visit{Own: earlier("n3"), Members: earlierMembers}},
		"earlier ones elect":       {undecided, Visit{Own: empty("m3"), Members: earlierMembers, Waited: true}},
		"mistyped to earlier":      {`no node "m3"`, Visit{Own: empty("m3"), Members: earlierMembers, Located: ours}},
		"first start with earlier": {admitted, Visit{Own: empty("n3"), Members: earlierMembers, NoJournal: true}},
		"known by its id only":     {admitted, Visit{Own: empty("n3"), Members: earlierMembers, Located: unheard}},
	} {
		test.visit.RaftID = "RAFT-ID"
		err := test.visit.Admit()
		if (err == nil) != (test.want == admitted) || errors.Is(err, ErrUndecided) != (test.want == undecided) ||
			err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}
