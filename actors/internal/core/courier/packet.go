package courier

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Version is the value of [messages.HeaderRoute].
const Version = "1"

// Payload is a packet on its way out.
type Payload struct{ *events.Packet }

// Encode returns its bytes.
func (p Payload) Encode() ([]byte, error) { return p.MarshalVT() }

// Decode reads a packet. It refuses what no broker would send. Whatever depends on a catalog, or on a
// message's content, is left to the receiver, which can send that one message back.
func Decode(data []byte) (*events.Packet, error) {
	// This leaves room to count on.
	const highest = 1 << 62
	// With less, not even the error for a message that is too large would fit.
	const leastPayloadBytes = 2 << 10
	packet := &events.Packet{}
	// The faster decoder would let through text that is not UTF-8, which no reply could then hold.
	if err := proto.Unmarshal(data, packet); err != nil {
		return nil, err
	}
	if packet.Own == 0 || packet.PayloadBytes < leastPayloadBytes ||
		max(packet.Own, packet.Peer, packet.PayloadBytes) >= highest {
		return nil, errors.New("an incarnation or a size is out of range")
	}
	if packet.Batch == nil {
		return packet, nil
	}
	return packet, checkBatch(packet.Batch)
}

func checkBatch(batch *events.RouteBatch) error {
	switch {
	case len(batch.Items) != len(batch.Bodies) || len(batch.Items) > messages.MaxRouteBatch:
		return fmt.Errorf("its batch has %d items and %d bodies", len(batch.Items), len(batch.Bodies))
	case len(batch.Service) > messages.MaxNameBytes || len(batch.Brokers) > messages.MaxBrokers:
		return errors.New("its service has too long a name, or too many brokers")
	}
	for i, item := range batch.Items {
		if item.Number == 0 || item.Number != batch.Items[0].Number+uint64(i) {
			return errors.New("the numbers of its items do not follow each other")
		}
		if err := checkItem(item, batch.Bodies[i]); err != nil {
			return fmt.Errorf("item %d: %w", item.Number, err)
		}
	}
	return nil
}

func checkItem(item *events.RouteItem, body []byte) error {
	// No broker stores a longer text, and a listing of dead letters has room for this.
	const longest = 2 * messages.MaxReasonBytes
	// An item has little beside its message's headers.
	const largest = 4 * messages.MaxHeaderBytes
	message := item.Message
	switch {
	case item.Dialog == 0 || len(item.From) > messages.MaxNameBytes:
		return errors.New("it has no dialog, or its sender has too long a name")
	case max(len(message.GetType()), len(message.GetSubject())) > longest:
		return errors.New("its type or subject is too long")
	case message.GetFirstBroker() != "" && messages.CheckBrokerName(message.FirstBroker) != nil:
		return errors.New("its first broker cannot be one")
	case item.SizeVT() > largest:
		return errors.New("it is too large, even without its body")
	case item.Message == nil && (item.Opening != nil || item.Returned != nil):
		return errors.New("its message is missing")
	case item.Opening != nil && (item.ToInitiator || item.Returned != nil):
		return errors.New("it opens a dialog, but is not for its target")
	case item.Message == nil && len(body) > 0:
		var fault messages.DialogError
		return messages.Decode(body, &fault)
	}
	return nil
}
