package spread

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type counted struct {
	Count int `json:"count"`
}

// setCounts gives the groups the counts 0, 1, 2, 0 and so on.
func (f *fleet) setCounts(groups []string) {
	accounts := f.client("accounts", "b1")
	for i, group := range groups {
		f.do(accounts, func(ops *client.Ops) { ops.SetState(counted{i % 3}, client.Group(group)) })
	}
}

func TestListingsAreMergedByName(t *testing.T) {
	f := newFleet(t)
	// The last lie on one broker, which then has more than its share of a page.
	groups := slices.Concat(named(40), namedOn("b2", 70)[40:])
	f.setCounts(groups)
	for _, limit := range []int{1, 7, 30, 1000} {
		var read, listed []string
		page := messages.Page{Limit: limit}
		reader := f.reader("accounts", "edge")
		admin := f.admin("b3")
		for got, err := range client.Pages(f.ctx, reader.Groups, messages.ReadGroups{Page: page}) {
			f.must(err)
			if len(got.Groups) > limit {
				t.Errorf("a page of %d has %d", limit, len(got.Groups))
			}
			for _, group := range got.Groups {
				read = append(read, group.Group)
			}
		}
		for got, err := range client.Pages(f.ctx, admin.Groups, messages.GroupsQuery{Service: "accounts", Page: page}) {
			f.must(err)
			for _, group := range got.Groups {
				listed = append(listed, group.Name)
			}
		}
		if diff := cmp.Diff(groups, read) + cmp.Diff(groups, listed); diff != "" {
			t.Errorf("in pages of %d:\n%s", limit, diff)
		}
	}
}

func TestAQueryCoversAllBrokers(t *testing.T) {
	f := newFleet(t)
	f.setCounts(named(15))
	states := client.StatesOf[counted](f.reader("accounts", "b2"))
	var got []string
	for state, err := range states.List(f.ctx, client.Where("count", 1), client.StartAt("g002")) {
		f.must(err)
		got = append(got, state.Group)
	}
	if diff := cmp.Diff([]string{"g004", "g007", "g010", "g013"}, got); diff != "" {
		t.Error(diff)
	}
	for i, group := range named(15) {
		state, found, err := client.StatesOf[counted](f.reader("accounts", "edge")).Get(f.ctx, group)
		if err != nil || !found || state.State.Count != i%3 {
			t.Errorf("%s reads as %+v, %t, %v", group, state, found, err)
		}
	}
}

func TestAListingWithoutOneBrokerIsNeverTakenForWhole(t *testing.T) {
	f := newFleet(t)
	f.setCounts(named(30))
	f.stop("b2")
	reader := f.reader("accounts", "b1", client.WithoutWaiting())
	query := messages.ReadGroups{Page: messages.Page{Limit: 8}}
	var got []string
	list := func() error {
		for page, err := range client.Pages(f.ctx, reader.Groups, query) {
			if err != nil {
				return err
			}
			query.After = page.Next
			for _, group := range page.Groups {
				got = append(got, group.Group)
			}
		}
		return nil
	}
	blamed, _ := errors.AsType[*client.BrokerError](list())
	if blamed == nil || blamed.Broker != "b2" || !errors.Is(blamed, client.ErrNoBroker) {
		t.Fatalf("the listing ends with %v", blamed)
	}
	present := slices.DeleteFunc(named(30), func(group string) bool { return messages.BrokerOf(group, three) == "b2" })
	if diff := cmp.Diff(present, got); diff != "" {
		t.Errorf("before the error:\n%s", diff)
	}

	f.start("b2")
	f.must(list())
	if diff := cmp.Diff(named(30), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("taken up again:\n%s", diff)
	}
}
