// Package locks keeps a leader's open transactions, and the tokens that stand for them.
package locks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/heap"
	"github.com/parley/parley/messages"
)

// Locks are the open transactions of one epoch.
type Locks struct {
	epoch     uint64
	grants    map[uint64]*Grant
	lastGrant uint64
	byEnd     heap.Line[Transaction, endOrder]
	// open counts them by service.
	open map[string]int
	// excused is the last grant whose holder may have been cut off from the broker.
	excused uint64
}

type endOrder struct{}

func (endOrder) Slot(t *Transaction) *heap.Slot { return &t.slot }
func (endOrder) Rank(t *Transaction) int64      { return t.LockedUntil }
func (endOrder) Before(a, b *Transaction) bool  { return a.Number() < b.Number() }

// New returns the locks of an epoch.
func New(epoch uint64) *Locks {
	return &Locks{epoch: epoch, grants: map[uint64]*Grant{}, open: map[string]int{}}
}

// Len returns the number of open transactions.
func (l *Locks) Len() int { return l.byEnd.Len() }

// Open returns the number of a service's open transactions.
func (l *Locks) Open(service string) int { return l.open[service] }

// LastGrant returns the number of the latest grant.
func (l *Locks) LastGrant() uint64 { return l.lastGrant }

// First returns the transaction that lapses next, or nil.
func (l *Locks) First() *Transaction { return l.byEnd.First() }

// Transaction returns the open one that has a grant with this number, or nil.
func (l *Locks) Transaction(number uint64) *Transaction {
	if g := l.grants[number]; g != nil {
		return g.Transaction
	}
	return nil
}

// Of returns a service's open transactions, oldest first.
func (l *Locks) Of(service string) []*Transaction {
	open := slices.DeleteFunc(l.byEnd.Items(), func(t *Transaction) bool { return t.Service != service })
	slices.SortFunc(open, func(a, b *Transaction) int { return cmp.Compare(a.Number(), b.Number()) })
	return open
}

// Token returns what a worker names a grant by.
func (l *Locks) Token(g *Grant) string {
	var buffer [41]byte
	token := strconv.AppendUint(buffer[:0], l.epoch, 10)
	token = append(token, '.')
	return string(strconv.AppendUint(token, g.number, 10))
}

// Find returns what a service's token stands for.
func (l *Locks) Find(service, token string, now int64) (*Grant, *messages.Error) {
	epochText, numberText, _ := strings.Cut(token, ".")
	epoch, _ := strconv.ParseUint(epochText, 10, 64)
	number, _ := strconv.ParseUint(numberText, 10, 64)
	if g := l.grants[number]; epoch == l.epoch && g != nil && g.Service == service && g.LockedUntil > now {
		return g, nil
	}
	return nil, messages.LockLost.Errorf("service %s has no open transaction %s: it has ended or lapsed, "+
		"or the broker has restarted. Receive again", messages.Quote(service), messages.Quote(token))
}

// Add makes the grant of a delivery, in a new transaction or in that of parent. The caller must [Locks.Extend] it.
func (l *Locks) Add(client string, parent *Grant, name group.Name, refs []group.Ref) *Grant {
	l.lastGrant++
	// Nearly every transaction has one grant, so they are allocated together.
	made := &struct {
		grant       Grant
		transaction Transaction
		grants      [1]*Grant
	}{grant: Grant{number: l.lastGrant, parent: parent, Group: name, Refs: refs, Held: len(refs)}}
	g := &made.grant
	if parent == nil {
		made.transaction = Transaction{Service: name.Owner, Client: client, Grants: made.grants[:0]}
		g.Transaction = &made.transaction
		l.open[name.Owner]++
	} else {
		g.Transaction = parent.Transaction
		g.Held += parent.Held
		g.ancestors = parent.ancestors + 1
		g.shown = parent.ShownIDs()
		for _, ref := range refs {
			g.shown[ref.ID] = true
		}
	}
	g.Grants = append(g.Grants, g)
	l.grants[g.number] = g
	return g
}

// Extend makes a transaction last at least so long from now. Zero means the default.
func (l *Locks) Extend(t *Transaction, now int64, lockFor messages.Duration) {
	t.LockedUntil = max(t.LockedUntil, now+int64(cmp.Or(lockFor, messages.DefaultLock)))
	l.byEnd.Place(t, true)
}

// Remove ends a transaction.
func (l *Locks) Remove(t *Transaction) {
	l.byEnd.Place(t, false)
	l.open[t.Service]--
	for _, g := range t.Grants {
		delete(l.grants, g.number)
	}
}

// Shift moves the end of every transaction.
func (l *Locks) Shift(by int64) {
	// Each is filed again, since a heap keeps the time that an item had when it was filed.
	for _, t := range l.byEnd.Items() {
		t.BeganAt += by
		t.LockedUntil += by
		l.byEnd.Place(t, true)
	}
}

// Excuse notes that the holders of the open transactions may have been cut off from the broker.
func (l *Locks) Excuse() { l.excused = l.lastGrant }

// IsExcused reports whether a transaction was open at the last [Locks.Excuse].
func (l *Locks) IsExcused(t *Transaction) bool { return t.Number() <= l.excused }
