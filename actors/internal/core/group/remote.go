package group

import (
	"encoding/binary"
	"iter"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// crossingKey files an endpoint whose other side is on another broker.
func crossingKey(remote *events.Remote) table.Name {
	var buffer [17]byte
	if remote.BeganThere() {
		buffer[0] = 1
	}
	binary.BigEndian.PutUint64(buffer[1:], remote.Dialog)
	binary.BigEndian.PutUint64(buffer[9:], remote.Generation)
	return table.Name{Owner: remote.Broker, Name: string(buffer[:])}
}

// crosses reports whether anything more can come for an endpoint from another broker.
func crosses(endpoint *events.Endpoint) bool { return endpoint.Remote != nil && !endpoint.OneWay }

// Crossing returns this broker's side of a dialog that joins it to another.
func (all *Groups) Crossing(remote *events.Remote) (Side, bool) {
	if id := all.crossings.Get(crossingKey(remote)); id != nil {
		return all.Side(*id)
	}
	return Side{}, false
}

// Crossings yields this broker's sides of its dialogs with another, each with the cursor that starts there.
func (all *Groups) Crossings(broker, from string) iter.Seq2[string, Side] {
	return func(yield func(string, Side) bool) {
		for key, id := range all.crossings.Range(table.Name{Owner: broker, Name: from}, table.Beyond(broker)) {
			if side, _ := all.Side(*id); !yield(key.Name, side) {
				return
			}
		}
	}
}

// LocalDialog returns the number here of a dialog that began on another broker. It is 0 for a post, and for
// one that has no side here.
func (all *Groups) LocalDialog(origin string, dialog uint64) (local uint64) {
	from := crossingKey(&events.Remote{Broker: origin, Origin: origin, Dialog: dialog})
	to := crossingKey(&events.Remote{Broker: origin, Origin: origin, Dialog: dialog + 1})
	for _, id := range all.crossings.Range(from, to) {
		local = id.Dialog()
	}
	return local
}

// emitWord emits word that a lane's dialog is over, for either side. A side on another broker is spared
// it if it never came to be, has gone, or has had an error: in each case the lane knows.
func (g *group) emitWord(from *lane, word Transmission) {
	own := from.endpoint
	if own.Remote != nil && word.To != own.Side() {
		wasNeverOpened := own.Side().Role() == messages.Initiator && from.sent == 0
		if wasNeverOpened || from.status != events.EndpointStatus_ENDPOINT_OPEN {
			return
		}
		word.Abroad = own
	}
	g.outbound = append(g.outbound, word)
}

// Fault returns word for a side that the broker has failed its dialog.
func Fault(to events.EndpointID, fault *messages.DialogError) *Transmission {
	return &Transmission{To: to, Body: errorBody(fault), Seq: noSeq}
}
