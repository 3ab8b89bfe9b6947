package checks

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// mayBeOneCaller is the rule, put plainly.
func mayBeOneCaller(earlier, later Sender) bool {
	unknown := earlier.Inbox == "" || later.Inbox == ""
	return earlier.Inbox == later.Inbox ||
		unknown && earlier.Name == later.Name ||
		earlier.Inbox == "" && later.Name == ""
}

func TestARequestWaitsForItsOwnCallerAndNoOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := NewLine(Size{100, 100})
		type request struct {
			from             Sender
			place            *Place
			released, passed bool
		}
		var all []*request
		waits := func(from Sender, earlier []*request) bool {
			return slices.ContainsFunc(earlier, func(r *request) bool {
				return !r.passed && mayBeOneCaller(r.from, from)
			})
		}
		release := func(r *request) {
			if !r.released {
				r.released = true
				r.place.Release()
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"enter": func(t *rapid.T) {
				r := &request{from: Sender{
					Inbox: rapid.SampledFrom([]string{"", "x", "y", "z"}).Draw(t, "inbox"),
					Name:  rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "name"),
				}}
				earlier := all
				if line.Holds(r.from) != waits(r.from, earlier) {
					t.Fatalf("Holds(%v) is wrong", r.from)
				}
				r.place = line.Enter(r.from, 1, func() {
					if !r.released || r.passed || waits(r.from, earlier) {
						t.Fatalf("%+v was passed out of turn", r)
					}
					r.passed = true
				})
				all = append(all, r)
			},
			"release": func(t *rapid.T) {
				if len(all) > 0 {
					release(rapid.SampledFrom(all).Draw(t, "request"))
				}
			},
			"": func(t *rapid.T) {
				for i, r := range all {
					if r.released && !r.passed && !waits(r.from, all[:i]) {
						t.Fatalf("request %d waits for another caller", i)
					}
				}
			},
		})
		passed := line.Passed()
		for _, r := range all {
			release(r)
		}
		<-passed
		if !line.IsEmpty() || len(line.callers)+len(line.latest)+line.heldBytes > 0 {
			t.Fatalf("something is left: %+v", line)
		}
	})
}

func TestOneCallerUsesAllCoresAndLeavesRoomForAnother(t *testing.T) {
	cores := runtime.GOMAXPROCS(0)
	line := NewLine(Size{10 * cores, 1000})
	busy := Sender{Inbox: "busy"}
	started := make(chan struct{}, 10*cores)
	finish := make(chan struct{})
	var order []int
	for i := 0; line.HasRoom(busy, 0); i++ {
		place := line.Enter(busy, 0, func() { order = append(order, i) })
		place.Go(func() {
			started <- struct{}{}
			<-finish
		})
		place.Release()
	}
	for range cores {
		<-started
	}

	other := Sender{Inbox: "other"}
	if !line.HasRoom(other, 5000) {
		t.Error("another caller finds no room")
	}
	var done sync.WaitGroup
	done.Add(1)
	place := line.Enter(other, 0, done.Done)
	place.Go(func() {})
	place.Release()
	done.Wait()

	close(finish)
	<-line.Passed()
	if len(order) != 10*cores || !slices.IsSorted(order) {
		t.Errorf("they were passed in the order %v", order)
	}
}
