package content

import (
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// Kind is what takes room.
type Kind uint8

// The kinds of [messages.StateBytes].
const (
	Messages Kind = iota
	GroupState
	Keys
	IDs
	DeadLetters
	kinds
)

// Account is whom room is charged to: a service or another caller.
type Account struct {
	Name string
	Kind Kind
}

// eventBytes is about what an event takes beside its texts.
const eventBytes = 16

type usage [kinds]int

func (u *usage) fields(c *table.Codec) {
	for kind := range u {
		table.Number(c, &u[kind])
	}
}

func (u *usage) describe() messages.StateBytes {
	if u == nil {
		return messages.StateBytes{}
	}
	return messages.StateBytes{
		Messages: uint64(u[Messages]), GroupState: uint64(u[GroupState]), Keys: uint64(u[Keys]), IDs: uint64(u[IDs]),
		DeadLetters: uint64(u[DeadLetters]),
	}
}

// ledger counts about how many bytes the state takes in a snapshot.
type ledger struct {
	byName table.Table[table.Text, usage]
	total  *table.Cell[usage]
	// charges are those of the current entry, most of which cancel out. growth is their sum.
	charges []charge
	growth  int
}

type charge struct {
	Account
	bytes int
}

func newLedger(set *table.Set) ledger {
	return ledger{byName: table.New[table.Text](set, (*usage).fields), total: table.NewCell(set, (*usage).fields)}
}

// Charge counts a row of this size as it comes, with a sign of 1, or goes, with -1.
func (l *ledger) Charge(account Account, sign, bytes int) { l.add(account, sign*(eventBytes+bytes)) }

func (l *ledger) add(account Account, bytes int) {
	const searched = 4
	l.growth += bytes
	for i := max(0, len(l.charges)-searched); i < len(l.charges); i++ {
		if l.charges[i].Account == account {
			l.charges[i].bytes += bytes
			return
		}
	}
	l.charges = append(l.charges, charge{account, bytes})
}

// Growth returns the bytes that the current entry adds to the state; below 0 if it frees room.
func (l *ledger) Growth() int { return l.growth }

func (l *ledger) postCharges() {
	for _, next := range l.charges {
		if next.bytes == 0 {
			continue
		}
		l.total.Edit()[next.Kind] += next.bytes
		row := l.byName.Edit(table.Text(next.Name))
		row[next.Kind] += next.bytes
		if *row == (usage{}) {
			l.byName.Delete(table.Text(next.Name))
		}
	}
}

// Usage returns what is charged to a name.
func (l *ledger) Usage(name string) messages.StateBytes {
	return l.byName.Get(table.Text(name)).describe()
}

// TotalUsage returns what is charged to all.
func (l *ledger) TotalUsage() messages.StateBytes { return l.total.Get().describe() }
