package locks_test

import (
	"testing"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/locks"
)

func TestATokenStandsForItsOwnDeliveriesInItsOwnEpochAndTime(t *testing.T) {
	room := locks.New(2)
	name := group.Name{Owner: "a", Name: "g"}
	first := room.Add("", nil, name, []group.Ref{{ID: 1}})
	room.Extend(first.Transaction, 100, 10)
	room.Add("", first, name, []group.Ref{{ID: 2}})
	again := room.Add("", first, name, []group.Ref{{ID: 3}})
	if shown := again.ShownIDs(); !shown[1] || shown[2] || !shown[3] || again.IsComplete() {
		t.Errorf("the view stands for %v; want the lost delivery left out", shown)
	}

	token := room.Token(again)
	if found, refusal := room.Find("a", token, 109); found != again {
		t.Errorf("the token is refused: %v", refusal)
	}
	_, late := room.Find("a", token, 110)
	_, stranger := room.Find("b", token, 109)
	_, earlier := room.Find("a", locks.New(1).Token(again), 109)
	room.Remove(first.Transaction)
	_, ended := room.Find("a", token, 109)
	if late == nil || stranger == nil || earlier == nil || ended == nil || room.Open("a") != 0 {
		t.Errorf("got %v, %v, %v and %v; want four refusals", late, stranger, earlier, ended)
	}
}
