package group

import (
	"math"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Recall shows the delivery that held certain messages, with the endpoints and the first records.
// It changes nothing.
type Recall struct {
	// IDs that the group does not hold are passed over.
	IDs []uint64

	Delivery messages.Delivery
	// Timers names those of the group that have yet to fire.
	Timers []string
	// StateExpiresAt is set if its state has a TTL.
	StateExpiresAt time.Time
}

func (r *Recall) run(g *group) {
	r.StateExpiresAt = events.Time(g.clock.Time(g.header().state.Deadline))
	// They are nearly always at the head, but others may have overtaken them while they were held.
	for most := len(r.IDs); ; most = 2*most + 1 {
		head := Select{Max: most, Peek: true, BytesLeft: math.MaxInt}
		head.run(g)
		places := make(map[uint64]int, len(head.Refs))
		for i, ref := range head.Refs {
			places[ref.ID] = i
		}
		r.Delivery = head.Delivery
		r.Delivery.Messages = nil
		for _, id := range r.IDs {
			if i, found := places[id]; found {
				r.Delivery.Messages = append(r.Delivery.Messages, head.Delivery.Messages[i])
			}
		}
		if len(r.Delivery.Messages) == len(r.IDs) || len(head.Refs) < most {
			break
		}
	}
	if r.Delivery.NextRecord > 0 {
		records := ListRecords{Max: messages.MaxPage, BytesLeft: messages.MaxExportedRecordBytes}
		records.run(g)
		r.Delivery.Records = records.Records
		r.Delivery.MoreRecords = records.More
	}
	listed := ListEndpoints{BytesLeft: math.MaxInt}
	listed.run(g)
	r.Delivery.Endpoints = listed.Endpoints
	r.Delivery.MoreEndpoints = listed.More
	for _, timer := range g.Timers(g.name) {
		r.Timers = append(r.Timers, timer.Timer)
	}
}
