package broker

import (
	"github.com/parley/parley/actors/internal/core/deadletters"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// The functions here name the rows that a step is about to use, so that those on disk are read together. They only
// save time: a row that they miss is read when it is needed.

func (b *Broker) wantItems(caller string, items []Item) {
	for i := range items {
		switch item := &items[i]; {
		case item.Refusal != nil:
		case item.Commit != nil:
			b.receipts.Want(caller, item.Commit.ID)
			for op := range item.Commit.Ops {
				b.wantOp(caller, &item.Commit.Ops[op])
			}
		case item.State != nil:
			b.receipts.Want(caller, item.State.ID)
			b.scopes.Want(events.ScopeName(caller, item.State.Global), item.State.Key)
		case item.Receive != nil && item.Receive.Group != "":
			b.scheduler.WantNext(group.Name{Owner: caller, Name: item.Receive.Group})
		}
	}
}

func (b *Broker) wantOp(caller string, op *messages.Op) {
	if op.Kind == messages.OpState {
		b.scopes.Want(events.ScopeName(caller, op.Global), op.Key)
	}
	if op.ToGroup != "" && b.catalog.Subscribers(op.To) == nil {
		b.scheduler.Want(group.Name{Owner: op.To, Name: op.ToGroup})
	}
	if op.Group != "" {
		own := group.Name{Owner: caller, Name: op.Group}
		b.scheduler.Want(own)
		if op.Kind == messages.OpSetState {
			b.indexes.Want(own)
		}
		if op.Name != "" {
			b.groups.WantLane(own, group.Lane{Timer: op.Name})
		}
	}
	if op.Handle != "" {
		b.groups.WantDialog(caller, op.Handle, b.scheduler.Want)
	}
	for _, handle := range op.Handles {
		b.groups.WantDialog(caller, handle, b.scheduler.Want)
	}
}

func (b *Broker) wantDue() {
	now := b.present()
	count := b.tables.Lookahead()
	b.scheduler.WantDue(now, count)
	b.scopes.WantDue(now, count)
	b.receipts.WantDue(now, count)
}

// wantLetters is for removing them, and for sending them to their groups again.
func (b *Broker) wantLetters(letters []deadletters.Letter) {
	for _, letter := range letters {
		b.dead.Want(letter.Message.Id)
		b.scheduler.Want(group.Name{Owner: letter.Service, Name: letter.Group})
	}
}

func (b *Broker) wantEvents(entries []*events.Entry) {
	for _, entry := range entries {
		for _, event := range entry.Events {
			b.wantEvent(event)
		}
	}
}

func (b *Broker) wantEvent(event *events.Event) {
	name := group.Name{Owner: event.Name, Name: event.Group}
	if name.Name != "" {
		b.scheduler.Want(name)
	}
	if consumed := event.GetMessageConsumed(); consumed != nil {
		b.groups.WantLane(name, group.Lane{Endpoint: event.Endpoint(), Timer: consumed.Timer})
	}
	if key := event.Key(); key != "" {
		b.scopes.Want(event.Name, key)
	}
	b.receipts.Want(event.Name, event.GetRequestRemembered().GetReceipt().GetId())
}
