package events

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/parley/parley/messages"
)

// EndpointID names one side of a dialog: twice the dialog's number, plus 1 for the target. The
// broker's generated names are spelled from it, so they need neither storage nor an index.
type EndpointID uint64

// InitiatorOf returns the initiator's side of the dialog with this number.
func InitiatorOf(dialog uint64) EndpointID { return EndpointID(dialog << 1) }

// DialogName returns the id by which users know the dialog with this number.
func DialogName(dialog uint64) string { return spell("~d", dialog) }

// ParseDialog is the inverse of [DialogName]. It returns 0 for any other text.
func ParseDialog(name string) uint64 { return parse("~d", name) }

// ParseHandle is the inverse of [EndpointID.Handle]. It returns 0 for any other text.
func ParseHandle(handle string) EndpointID {
	if dialog := parse("~t", handle); dialog != 0 {
		return InitiatorOf(dialog).Peer()
	}
	return InitiatorOf(parse("~i", handle))
}

// Dialog returns the dialog's number.
func (id EndpointID) Dialog() uint64 { return uint64(id >> 1) }

// Peer returns the other side.
func (id EndpointID) Peer() EndpointID { return id ^ 1 }

// Role returns which side it is.
func (id EndpointID) Role() messages.Role {
	return [...]messages.Role{messages.Initiator, messages.Target}[id&1]
}

// Handle returns the handle that the side has unless its caller chose one.
func (id EndpointID) Handle() string { return spell([...]string{"~i", "~t"}[id&1], id.Dialog()) }

// Group returns the name of the group that is made for the side if it joins no other.
func (id EndpointID) Group() string { return spell([...]string{"~gi", "~gt"}[id&1], id.Dialog()) }

// Side returns the endpoint's id.
func (e *Endpoint) Side() EndpointID { return EndpointID(e.GetId()) }

// HandleName returns the endpoint's handle, chosen or generated.
func (e *Endpoint) HandleName() string {
	if e.Handle != "" {
		return e.Handle
	}
	return e.Side().Handle()
}

// PeerGroupName returns the group that the other side is in at the first message.
func (e *Endpoint) PeerGroupName() string { return cmp.Or(e.PeerGroup, e.Side().Peer().Group()) }

func spell(prefix string, number uint64) string {
	var buffer [24]byte
	return string(strconv.AppendUint(append(buffer[:0], prefix...), number, 10))
}

func parse(prefix, name string) uint64 {
	digits, found := strings.CutPrefix(name, prefix)
	if !found || strings.HasPrefix(digits, "0") {
		return 0
	}
	number, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		return 0
	}
	return number
}
