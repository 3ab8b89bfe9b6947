package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
)

// describeResources tells how near the broker is to its budgets, and what it has past them.
func describeResources(status *messages.Status) (lines []string) {
	r := status.Resources
	if r != nil {
		lines = append(lines, describeMemory(r), describeDisk(r), describeState(r.State),
			fmt.Sprintf("History from position %d, %s", r.OldestPosition, display.Counted(r.Snapshots, "snapshot")))
		if r.Problem != "" {
			lines = append(lines, "The last snapshot or trim failed: "+r.Problem)
		}
		if r.LostPosts > 0 {
			const text = "Posts without a reply subject that were lost (the log says why): %d"
			lines = append(lines, fmt.Sprintf(text, r.LostPosts))
		}
	}
	if status.Full != "" {
		lines = append(lines, "FULL, so new work is refused: "+status.Full)
	}
	return lines
}

func describeMemory(r *messages.Resources) string {
	line := fmt.Sprintf("Memory %s; the cache holds %s of %s",
		input.ByteSize(r.MaxMemory), input.ByteSize(r.Memory), input.ByteSize(r.Cache.Limit))
	if r.Cache.Misses == 0 {
		return line
	}
	// Rounded down, so that 100% means all.
	hitsPerMille := 1000 * r.Cache.Hits / (r.Cache.Hits + r.Cache.Misses)
	return line + fmt.Sprintf(" and has answered %.1f%% of reads", float64(hitsPerMille)/10)
}

func describeDisk(r *messages.Resources) string {
	line := fmt.Sprintf("Disk %s: history %s, latest snapshots %s, store %s", input.ByteSize(r.Stored+r.StateStore),
		input.ByteSize(r.History), input.ByteSize(r.LatestSnapshots), input.ByteSize(r.StateStore))
	if r.FreeDisk != nil {
		keptFree := input.ByteSize(r.MinFreeDisk + r.ReservedDisk)
		line += fmt.Sprintf("; free %s (%s is kept free)", input.ByteSize(*r.FreeDisk), keptFree)
	}
	return line
}

func describeState(state messages.StateBytes) string {
	return fmt.Sprintf("State %s: messages %s, group state %s, keys %s, ids %s, dead letters %s",
		input.ByteSize(state.Sum()), input.ByteSize(state.Messages), input.ByteSize(state.GroupState),
		input.ByteSize(state.Keys), input.ByteSize(state.IDs), input.ByteSize(state.DeadLetters))
}

// describeStateByService lists the largest, once there is enough state for anybody to wonder whose it is.
func describeStateByService(status *messages.Status, oneService bool) []string {
	const leastBytes, mostRows = 1 << 20, 10
	if status.Resources == nil || status.Resources.State.Sum() < leastBytes {
		return nil
	}
	largest := slices.DeleteFunc(slices.Clone(status.Services), func(service messages.ServiceStatus) bool {
		return service.State.Sum() == 0
	})
	slices.SortStableFunc(largest, func(a, b messages.ServiceStatus) int {
		return cmp.Compare(b.State.Sum(), a.State.Sum())
	})
	largest = largest[:min(len(largest), mostRows)]
	rest := status.Resources.State
	for i := range largest {
		rest = rest.Without(largest[i].State)
	}
	if rest.Sum() > 0 && !oneService {
		largest = append(largest, messages.ServiceStatus{Name: "(all else)", State: rest})
	}
	if len(largest) == 0 {
		return nil
	}
	header := []string{"STATE OF", "TOTAL", "MESSAGES", "GROUP STATE", "KEYS", "IDS", "DEAD LETTERS"}
	return append([]string{""}, display.TableOf(largest, header, func(service *messages.ServiceStatus) []string {
		s := service.State
		row := []string{service.Name}
		for _, bytes := range []uint64{s.Sum(), s.Messages, s.GroupState, s.Keys, s.IDs, s.DeadLetters} {
			row = append(row, input.ByteSize(bytes).String())
		}
		return row
	})...)
}
