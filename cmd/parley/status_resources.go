package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/parley/parley/messages"
)

// describeResources tells how near the broker is to its budgets, and what it has past them.
func describeResources(status *messages.Status) (lines []string) {
	r := status.Resources
	if r != nil {
		lines = append(lines, describeMemory(r), describeDisk(r), describeState(r.State),
			fmt.Sprintf("History from position %d, %s", r.OldestPosition, counted(r.Snapshots, "snapshot")))
		if r.Problem != "" {
			lines = append(lines, "The last snapshot or trim failed: "+r.Problem)
		}
		if r.LostPosts > 0 {
			lines = append(lines, fmt.Sprintf("Posts without a reply subject that were lost (the log says why): %d", r.LostPosts))
		}
	}
	if status.Full != "" {
		lines = append(lines, "FULL, so new work is refused: "+status.Full)
	}
	return lines
}

func describeMemory(r *messages.Resources) string {
	line := fmt.Sprintf("Memory %s; the cache holds %s of %s",
		byteSize(r.MaxMemory), byteSize(r.Memory), byteSize(r.Cache.Limit))
	if r.Cache.Misses == 0 {
		return line
	}
	// Rounded down, so that 100% means all.
	hitsPerMille := 1000 * r.Cache.Hits / (r.Cache.Hits + r.Cache.Misses)
	return line + fmt.Sprintf(" and has answered %.1f%% of reads", float64(hitsPerMille)/10)
}

func describeDisk(r *messages.Resources) string {
	line := fmt.Sprintf("Disk %s: history %s, latest snapshots %s, store %s", byteSize(r.Stored+r.StateStore),
		byteSize(r.History), byteSize(r.LatestSnapshots), byteSize(r.StateStore))
	if r.FreeDisk != nil {
		line += fmt.Sprintf("; free %s (%s is kept free)", byteSize(*r.FreeDisk), byteSize(r.MinFreeDisk+r.ReservedDisk))
	}
	return line
}

func describeState(state messages.StateBytes) string {
	return fmt.Sprintf("State %s: messages %s, group state %s, keys %s, ids %s, dead letters %s",
		byteSize(state.Sum()), byteSize(state.Messages), byteSize(state.GroupState), byteSize(state.Keys),
		byteSize(state.IDs), byteSize(state.DeadLetters))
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
	return append([]string{""}, tableOf(largest, header, func(service *messages.ServiceStatus) []string {
		s := service.State
		row := []string{service.Name}
		for _, bytes := range []uint64{s.Sum(), s.Messages, s.GroupState, s.Keys, s.IDs, s.DeadLetters} {
			row = append(row, byteSize(bytes).String())
		}
		return row
	})...)
}
