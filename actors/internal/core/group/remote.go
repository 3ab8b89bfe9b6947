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
func (all *Groups) Crossing(remote *events.Remote) (EndpointInfo, bool) {
	if id := all.crossings.Get(crossingKey(remote)); id != nil {
		return all.FindEndpoint(*id)
	}
	return EndpointInfo{}, false
}

// Crossings yields this broker's sides of its dialogs with another, each with the cursor that starts there.
func (all *Groups) Crossings(broker, from string) iter.Seq2[string, EndpointInfo] {
	return func(yield func(string, EndpointInfo) bool) {
		for key, id := range all.crossings.Range(table.Name{Owner: broker, Name: from}, table.Beyond(broker)) {
			if endpoint, _ := all.FindEndpoint(*id); !yield(key.Name, endpoint) {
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

// emitNotice tells either endpoint of a lane's dialog that the dialog is over. A peer on another broker is not told
// if it was never opened, has gone, or has had an error. The lane's own row shows each of those.
func (g *group) emitNotice(from *lane, notice Transmission) {
	own := from.endpoint
	if own.Remote != nil && notice.To != own.Side() {
		wasNeverOpened := own.Side().Role() == messages.Initiator && from.sent == 0
		if wasNeverOpened || from.status != events.EndpointStatus_ENDPOINT_OPEN {
			return
		}
		notice.RemoteSender = own
	}
	g.outbound = append(g.outbound, notice)
}

// FaultNotice returns the notice by which the broker fails an endpoint's dialog.
func FaultNotice(to events.EndpointID, fault *messages.DialogError) *Transmission {
	return &Transmission{To: to, Body: errorBody(fault), Seq: noSeq}
}
