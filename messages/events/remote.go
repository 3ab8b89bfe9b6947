package events

import (
	"strings"

	"github.com/parley/parley/messages"
)

// DialogNameAt returns the id of a dialog that joins two brokers, from its number on the broker where it
// began. Without a broker it is [DialogName].
func DialogNameAt(dialog uint64, origin string) string {
	if origin == "" {
		return DialogName(dialog)
	}
	return DialogName(dialog) + "@" + origin
}

// ParseDialogAt is the inverse of [DialogNameAt]. It returns 0 for any other text.
func ParseDialogAt(name string) (dialog uint64, origin string) {
	local, origin, crosses := strings.Cut(name, "@")
	if crosses && messages.CheckBrokerName(origin) != nil {
		return 0, ""
	}
	return ParseDialog(local), origin
}

// DialogName returns the id by which users know the endpoint's dialog, on either broker.
func (e *Endpoint) DialogName() string { return e.Remote.dialogName(e.Side().Dialog()) }

// DialogName returns the id of the dialog that the dead letters were on, or "" if they were on none.
func (d *Death) DialogName() string {
	if d.Dialog == 0 {
		return ""
	}
	return d.Remote.dialogName(d.Dialog)
}

// FirstDialog returns the dialog on which a dead letter's message was first sent, for [DialogNameAt].
func (d *Death) FirstDialog(message *Message) (dialog uint64, origin string) {
	switch {
	case message.FirstDialog != 0:
		return message.FirstDialog, message.FirstBroker
	case d.Remote != nil:
		return d.Remote.Dialog, d.Remote.Origin
	default:
		return d.Dialog, ""
	}
}

// IsRemote reports whether the side that the dead letters were for is on another broker.
func (d *Death) IsRemote() bool {
	forInitiator := EndpointID(d.Endpoint).Role() == messages.Initiator
	return d.Remote != nil && forInitiator == d.Remote.BeganThere()
}

// BeganThere reports whether the initiator is on the other broker.
func (r *Remote) BeganThere() bool { return r.Origin == r.Broker }

func (r *Remote) dialogName(local uint64) string {
	if r == nil {
		return DialogName(local)
	}
	return DialogNameAt(r.Dialog, r.Origin)
}
