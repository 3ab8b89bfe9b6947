package locks_test

import (
	"testing"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/locks"
)

func TestATokenStandsForItsOwnDeliveriesInItsOwnEpochAndTime(t *testing.T) {
	open := locks.New(2)
	name := group.Name{Owner: "a", Name: "g"}
	first := open.Add("", nil, name, []group.Ref{{ID: 1}})
	open.Extend(first.Transaction, 100, 10)
	open.Add("", first, name, []group.Ref{{ID: 2}})
	again := open.Add("", first, name, []group.Ref{{ID: 3}})
	if shown := again.ShownIDs(); !shown[1] || shown[2] || !shown[3] || again.IsComplete() {
		t.Errorf("the grant stands for %v; want the lost delivery left out", shown)
	}

	token := open.Token(again)
	if found, refusal := open.Find("a", token, 109); found != again {
		t.Errorf("the token is refused: %v", refusal)
	}
	_, late := open.Find("a", token, 110)
	_, stranger := open.Find("b", token, 109)
	_, earlier := open.Find("a", locks.New(1).Token(again), 109)
	open.Remove(first.Transaction)
	_, ended := open.Find("a", token, 109)
	if late == nil || stranger == nil || earlier == nil || ended == nil || open.Open("a") != 0 {
		t.Errorf("got %v, %v, %v and %v; want four refusals", late, stranger, earlier, ended)
	}
}
