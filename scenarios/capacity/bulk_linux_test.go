package capacity

import (
	"fmt"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// BenchmarkBulk times the busy service while one request deals with a million messages, and while a
// million keys expire.
func BenchmarkBulk(b *testing.B) {
	for _, change := range []struct {
		name string
		run  func(*load)
	}{{"one-dialog", moveAndEnd}, {"service", dropService}, {"expiry", expireKeys}} {
		b.Run(change.name, func(b *testing.B) {
			for b.Loop() {
				s := newSite(b)
				change.run(s.newLoad(min(*items, 1_000_000)))
				s.summarize()
			}
		})
	}
}

func moveAndEnd(l *load) {
	_, err := l.backlog.Do(l.ctx, func(ops *client.Ops) {
		ops.Begin(backlogService, client.Handle("feed"), client.ToGroup("before"))
	})
	l.must(err)
	l.bulkFill(func(l *load, first, end int) error {
		return l.commit(first, end, func(item int) messages.Op {
			return messages.Op{Kind: messages.OpSend, Handle: "feed", Body: messageOf(item)}
		})
	})
	l.serving("move", func() string {
		l.turnOn("before", func(delivery *messages.Delivery) (messages.Commit, error) {
			move := messages.Op{Kind: messages.OpMove, Handle: delivery.Messages[0].Handle, Group: "after"}
			return messages.Commit{Consume: new(0), Ops: []messages.Op{move}}, nil
		})
		// What a move leaves for the next write-back counts too.
		time.Sleep(sampleSpan)
		return ""
	})
	l.serving("end", func() string {
		l.turnOn("after", endUnread)
		return l.awaitDeadLetters()
	})
}

func dropService(l *load) {
	l.bulkFill(postsInGroups.add)
	l.serving("drop", func() string {
		_, err := l.admin.Drop(l.ctx, messages.Drop{Kind: messages.KindService, Name: backlogService})
		l.must(err)
		return l.awaitDeadLetters()
	})
}

func expireKeys(l *load) {
	l.bulkFill(func(l *load, first, end int) error {
		return l.setKeys(first, end, max(time.Second, time.Until(l.due)))
	})
	time.Sleep(time.Until(l.due))
	l.serving("expire", func() string {
		l.await("all keys have expired", func(status *messages.Status) bool { return status.Keys == 0 })
		return ""
	})
}

func (l *load) bulkFill(add batch) {
	l.serving("fill", func() string {
		l.addAll(add)
		return fmt.Sprint(l.items, " items")
	})
}

func (l *load) turnOn(group string, handle handler) {
	l.must(l.turnsOn(0, 1, func(int) string { return group }, handle))
}

func (l *load) awaitDeadLetters() string {
	l.await("every message is a dead letter", func(status *messages.Status) bool {
		// They are counted before the clean-up, and take their room only during it.
		return status.DeadLetters == l.items && status.Resources.State.Messages < 1<<20
	})
	return fmt.Sprint(l.items, " dead letters")
}
