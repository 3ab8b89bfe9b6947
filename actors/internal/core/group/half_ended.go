package group

import (
	"encoding/binary"
	"time"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// halfEnded counts each service's endpoints that can no longer send, by the second in which that
// began. It also counts them by block of seconds and in all, so that a sum reads few rows.
type halfEnded struct {
	counts table.Table[table.Name, int]
}

// resolution is how many low bits of a second a count ignores.
type resolution byte

const (
	oneSecond resolution = 0
	oneBlock  resolution = 8
	allTime   resolution = 63
)

func (s resolution) key(service string, second int64) table.Name {
	var key [9]byte
	key[0] = byte(s)
	binary.BigEndian.PutUint64(key[1:], uint64(max(0, second)>>s))
	return table.Name{Owner: service, Name: string(key[:])}
}

// add counts an endpoint that was halted at a time, if it was.
func (h halfEnded) add(service string, haltedAt int64, step int) {
	if haltedAt == 0 {
		return
	}
	for _, s := range [...]resolution{oneSecond, oneBlock, allTime} {
		key := s.key(service, haltedAt/int64(time.Second))
		count := h.counts.Edit(key)
		*count += step
		if *count == 0 {
			h.counts.Delete(key)
		}
	}
}

// after counts those that were halted in a later second than a time.
func (h halfEnded) after(service string, at int64) (count int) {
	first := at/int64(time.Second) + 1
	nextBlock := (max(0, first)>>oneBlock + 1) << oneBlock
	for _, bounds := range [...][2]table.Name{
		{oneSecond.key(service, first), oneSecond.key(service, nextBlock)},
		{oneBlock.key(service, nextBlock), allTime.key(service, 0)},
	} {
		for _, part := range h.counts.Range(bounds[0], bounds[1]) {
			count += *part
		}
	}
	return count
}

// HalfEnded counts a service's half-ended dialogs by their age, to the second.
func (all *Groups) HalfEnded(service string, now int64) messages.HalfEnded {
	total := all.halfEnded.counts.Get(allTime.key(service, 0))
	if total == nil {
		return messages.HalfEnded{}
	}
	under := func(age time.Duration) int { return all.halfEnded.after(service, now-int64(age)) }
	minute := under(time.Minute)
	hour := under(time.Hour)
	day := under(24 * time.Hour)
	return messages.HalfEnded{UnderMinute: minute, UnderHour: hour - minute, UnderDay: day - hour, Older: *total - day}
}
