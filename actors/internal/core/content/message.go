package content

import (
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Message is a message in a row. It never changes, so rows, replies and snapshots can share it.
type Message struct {
	*events.Message
	Body Body
	// Failure is nil until an attempt has failed.
	Failure *Failure
	// bytes is what it is charged, beside its body.
	bytes int
}

// NewMessage returns a message that no row holds yet.
func NewMessage(message *events.Message, body Body, failure *Failure) *Message {
	return &Message{message, body, failure, message.SizeVT() + len(failure.OrZero().Reason)}
}

// Loaded is a message with its body's content.
type Loaded struct {
	*events.Message
	Body []byte
}

// Failure is [events.Failure] with its time as a deadline. It never changes.
type Failure struct {
	Attempts, Forgiven int
	Reason             string
	Rank               uint64
	RetryAt            change.Deadline
	Parked             bool
}

// MessageFields lists the fields of a message, which may be nil.
func MessageFields(field **Message, c *table.Codec) {
	table.Pointer(c, field, func(m *Message, c *table.Codec) {
		table.Proto(c, &m.Message)
		m.Body.Fields(c)
		FailureFields(&m.Failure, c)
		table.Number(c, &m.bytes)
	})
}

// FailureFields lists the fields of a failure, which may be nil.
func FailureFields(field **Failure, c *table.Codec) {
	table.Pointer(c, field, func(f *Failure, c *table.Codec) {
		table.Number(c, &f.Attempts)
		table.Number(c, &f.Forgiven)
		c.String(&f.Reason)
		table.Number(c, &f.Rank)
		table.Number(c, &f.RetryAt)
		c.Bool(&f.Parked)
	})
}

// OrZero returns a copy of a failure, which may be nil.
func (f *Failure) OrZero() Failure {
	if f == nil {
		return Failure{}
	}
	return *f
}

// FromApplication reports whether a service sent the message, rather than the broker.
func (m *Message) FromApplication() bool { return !messages.IsReserved(m.Type) }

// LeavesLetter reports whether a death, which may be nil, makes a dead letter of the message.
func (m *Message) LeavesLetter(death *events.Death) bool {
	if death == nil || m.BestEffort && crossesEnd(death) {
		return false
	}
	return m.FromApplication()
}

func crossesEnd(death *events.Death) bool { return death.Cause == string(messages.DeadUnread) }

// Arrival returns when the message joined its queue.
func (m *Message) Arrival() int64 { return max(m.SentAt, m.ArrivedAt) }

// HoldMessage returns a message of the current entry, for a row that will later release it.
func (h *Holdings) HoldMessage(
	message *events.Message, body uint32, failure *events.Failure, account Account,
) *Message {
	m := NewMessage(message, h.Hold(body, account), h.Failure(failure))
	h.Charge(account, 1, m.bytes)
	return m
}

// ShareMessage is like [Holdings.HoldMessage] for one whose body another row holds, or has just released.
func (h *Holdings) ShareMessage(m *Message, account Account) *Message {
	h.Share(m.Body, account)
	h.Charge(account, 1, m.bytes)
	return m
}

// ReleaseMessage is for a message that leaves its row.
func (h *Holdings) ReleaseMessage(m *Message, account Account) {
	h.Release(m.Body, account)
	h.Charge(account, -1, m.bytes)
}

// Load reads a message's body for the current entry.
func (h *Holdings) Load(m *Message) *Loaded { return &Loaded{m.Message, h.ReadOnce(m.Body)} }

// Failure returns the row's form of an event's failure, which may be nil.
func (h *Holdings) Failure(f *events.Failure) *Failure {
	if f == nil {
		return nil
	}
	return &Failure{
		Attempts: int(f.Attempts), Forgiven: int(f.Forgiven), Reason: f.Reason, Rank: f.Rank,
		RetryAt: h.Clock.Deadline(f.RetryAt), Parked: f.Parked,
	}
}

// FailureEvent is the inverse of [Holdings.Failure].
func (h *Holdings) FailureEvent(f *Failure) *events.Failure {
	if f == nil {
		return nil
	}
	return &events.Failure{
		Attempts: uint32(f.Attempts), Forgiven: uint32(f.Forgiven), Reason: f.Reason, Rank: f.Rank,
		RetryAt: h.Clock.Time(f.RetryAt), Parked: f.Parked,
	}
}
