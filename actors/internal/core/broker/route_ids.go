package broker

import (
	"bytes"
	"strings"

	"github.com/parley/parley/actors/internal/core/receipts"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// A post or a call with an id may be repeated at any broker. Each copy goes to the same one, which takes
// only the first.

// postID is the id of a post for a service that has brokers. The zero value is none.
type postID struct {
	name   string
	digest []byte
}

// postID returns that of the current post for one receiver. The subscribers of a topic each have their own,
// since each may live elsewhere.
func (c *commit) postID(service string) postID {
	isInbound := c.caller.target != ""
	if !isInbound || c.catalog.Brokers(service) == nil || c.caller.item.Commit.ID == "" {
		return postID{}
	}
	id := postID{c.caller.item.Commit.ID, c.caller.item.Digest}
	if c.caller.target != service {
		id.name += subscriberMark + service
	}
	return id
}

// subscriberMark stands between the id of a post for a topic and the name of a subscriber.
const subscriberMark = "\x00"

// PrivateID returns the name under which the id of a post or call is kept. Ids are private to their target,
// whose name has no space.
func PrivateID(target, id string) string { return "to " + target + " " + id }

func isIDFor(service, name string) bool {
	return strings.HasPrefix(name, PrivateID(service, "")) || strings.HasSuffix(name, subscriberMark+service)
}

// firstWith returns the receipt of the first message that had an id, or nil. It refuses another message.
func (b *Broker) firstWith(sender, service string, id postID) (*receipts.Receipt, *messages.Error) {
	first := b.receipts.Find(sender, id.name)
	switch {
	case first == nil || b.receipts.HasExpired(first, b.now):
		return nil, nil
	case len(first.Digest) > 0 && !bytes.Equal(first.Digest, id.digest):
		return nil, idReused(service)
	default:
		return first, nil
	}
}

func idReused(service string) *messages.Error {
	return messages.IDReused.Errorf("another message for service %s had this %s; give each message its own",
		messages.Quote(service), messages.HeaderID)
}

func (b *Broker) rememberID(sender, service string, id postID, dialog string) {
	// No two receipts of an entry may expire at the same nanosecond.
	expiresAt := b.clock.Later(b.now, b.catalog.IDWindow(service)) + int64(len(b.change.Events)) + 1
	receipt := &events.Receipt{
		Id: id.name, Digest: id.digest, ExpiresAt: expiresAt, Results: []*events.Result{{Dialog: dialog}},
	}
	b.receipts.Remember(sender, receipt, nil, nil)
}

// brokerOfCall returns the broker that a remembered call was made at, which alone has its answer.
func (b *Broker) brokerOfCall(first *receipts.Receipt) string {
	for _, result := range first.Decode().Results {
		if _, origin := events.ParseDialogAt(result.Dialog); origin != "" {
			return origin
		}
	}
	return b.config.Name
}

// madeAt starts the description of [messages.ErrorRepeated], and the name of a broker ends it.
const madeAt = "the call with this id was made at broker "

// madeElsewhere refuses the repeat of a call whose answer this broker does not have.
func (b *Broker) madeElsewhere(broker string) *messages.Error {
	// The name may come from another broker, so it is checked before a client puts it into a subject.
	if broker == b.config.Name || messages.CheckBrokerName(broker) != nil {
		return messages.Conflict.Errorf("the call with this %s has been made, but broker %s no longer has its answer",
			messages.HeaderID, b.config.Name)
	}
	refusal := messages.WrongBroker.Errorf("%s%s; repeat it there for its answer", madeAt, broker)
	refusal.Broker = broker
	return refusal
}
