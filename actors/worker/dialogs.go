package worker

import (
	"fmt"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Endpoints returns the group's endpoints, oldest first, without the turn's own changes. The oldest
// 32 come with the delivery; for more, the turn asks the broker. If that fails, or there are over
// [messages.MaxListedEndpoints], the turn fails.
func (tx *Tx) Endpoints() []messages.Endpoint {
	endpoints := tx.listed()
	tx.needAllEndpoints()
	return endpoints
}

// Dialog returns the group's dialog that was begun with this [client.Label], in this turn or an
// earlier one. If there is none, the turn fails: see [Tx.FindDialog]. Give each dialog of a group a
// label of its own.
func (tx *Tx) Dialog(label string) client.Dialog {
	dialog, found := tx.FindDialog(label)
	if !found {
		const text = "group %s has no dialog with the label %s: it has ended, or was never begun"
		tx.fail(fmt.Errorf(text, messages.Quote(tx.Group()), messages.Quote(label)))
	}
	return dialog
}

// FindDialog is [Tx.Dialog] for one that may have ended. Operations on a dialog that was not found
// do nothing.
func (tx *Tx) FindDialog(label string) (dialog client.Dialog, found bool) {
	changed := tx.changed()
	if handle := changed.begun[label]; handle != "" && !changed.gone(handle) {
		return tx.On(handle), true
	}
	message := &tx.Delivery.Messages[max(0, tx.taken-1)]
	if label != "" && message.Label == label && !changed.gone(message.Handle) {
		return tx.On(message.Handle), true
	}
	return tx.find(func(e *messages.Endpoint) bool { return label != "" && e.Label == label })
}

// FindHandle returns the group's dialog with a handle that was kept from an earlier turn, and may
// have ended since. Operations on a dialog that was not found do nothing, where those on
// [client.Ops.On] would fail the commit. A dialog in another group is not found.
func (tx *Tx) FindHandle(handle string) (dialog client.Dialog, found bool) {
	changed := tx.changed()
	here := changed.arrived[handle] || handle == tx.Delivery.Messages[max(0, tx.taken-1)].Handle
	switch {
	case handle == "" || changed.gone(handle):
		return noDialog(), false
	case here:
		return tx.On(handle), true
	}
	return tx.find(func(e *messages.Endpoint) bool { return e.Handle == handle })
}

// Origin returns the dialog that brought the group its work: the oldest that another service began.
// If the work came as a post, or this side has ended, nobody awaits an answer, and operations on
// it do nothing.
func (tx *Tx) Origin() client.Dialog {
	dialog, _ := tx.find(func(e *messages.Endpoint) bool { return e.Role == messages.Target && !e.OneWay })
	return dialog
}

func (tx *Tx) find(matches func(*messages.Endpoint) bool) (client.Dialog, bool) {
	tx.usedEndpoints = true
	handle := tx.firstOf(tx.brought, matches)
	if handle == "" {
		handle = tx.firstOf(tx.listed(), matches)
	}
	if handle == "" {
		tx.needAllEndpoints()
		return noDialog(), false
	}
	return tx.On(handle), true
}

// firstOf returns the handle of the first endpoint that matches and is still in the group, if any.
func (tx *Tx) firstOf(endpoints []messages.Endpoint, matches func(*messages.Endpoint) bool) string {
	changed := tx.changed()
	for i := range endpoints {
		if e := &endpoints[i]; matches(e) && !changed.gone(e.Handle) {
			return e.Handle
		}
	}
	return ""
}

// noDialog returns a dialog whose operations join no commit.
func noDialog() client.Dialog { return new(client.Ops).On("") }

// setEndpointsAside keeps a list that comes only with some deliveries from handlers that would count on it.
func (tx *Tx) setEndpointsAside() {
	tx.brought = tx.Delivery.Endpoints
	tx.broughtAll = !tx.Delivery.MoreEndpoints
	tx.Delivery.Endpoints = nil
	tx.Delivery.MoreEndpoints = false
}

func (tx *Tx) listed() []messages.Endpoint {
	tx.usedEndpoints = true
	if tx.Delivery.Endpoints == nil && tx.broughtAll {
		tx.Delivery.Endpoints = tx.brought
	}
	if tx.Delivery.Endpoints == nil && tx.err == nil {
		listing, err := tx.env.outside.endpoints(tx.ctx, &tx.Delivery)
		if err != nil {
			tx.fail(fmt.Errorf("list the group's endpoints: %w", err))
		}
		tx.Delivery.Endpoints = listing.Endpoints
		tx.Delivery.MoreEndpoints = listing.MoreEndpoints
	}
	return tx.Delivery.Endpoints
}

func (tx *Tx) needAllEndpoints() {
	if tx.Delivery.MoreEndpoints {
		const text = "group %s has more endpoints than the %d listed; keep the handles that it needs in its state"
		tx.fail(fmt.Errorf(text, messages.Quote(tx.Group()), len(tx.Delivery.Endpoints)))
	}
}
