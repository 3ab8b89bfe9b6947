// Package receipts remembers the outcome of each request with an id, to answer its repeats.
package receipts

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Receipt is a row, under its caller's name and its id.
type Receipt struct {
	Seq, Position uint64
	Digest        []byte
	// encoded is the whole of it, which only a repeat needs.
	encoded  []byte
	deadline change.Deadline
	values   []content.Body
	// filedAt is its place in the order of expiry. A client replaces its receipt with each request, which
	// nearly always puts that off, so this follows only once the receipt has come to the front.
	filedAt table.Place
}

func (r *Receipt) place() table.Place { return table.Place{Rank: r.deadline.Rank(), Tie: r.Position} }

// Decode returns the whole receipt.
func (r *Receipt) Decode() *events.Receipt {
	whole := &events.Receipt{}
	if err := whole.UnmarshalVT(r.encoded); err != nil {
		panic(fmt.Errorf("%w: %w", table.ErrStore, err))
	}
	return whole
}

func (r *Receipt) fields(c *table.Codec) {
	table.Number(c, &r.Seq)
	table.Number(c, &r.Position)
	c.Bytes(&r.Digest)
	c.Bytes(&r.encoded)
	table.Number(c, &r.deadline)
	table.Slice(c, &r.values, (*content.Body).Fields)
	table.Number(c, &r.filedAt.Rank)
	table.Number(c, &r.filedAt.Tie)
}

// Receipts are those of one broker.
type Receipts struct {
	holdings *content.Holdings
	// keyValue returns the value that a key has now.
	keyValue func(scope, key string) content.Body
	rows     table.Table[table.Name, Receipt]
	byExpiry *table.Cell[table.Queue[table.Name]]
	order    *table.Order[table.Name]
}

// New adds the tables of receipts to a set.
func New(set *table.Set, holdings *content.Holdings, keyValue func(scope, key string) content.Body) *Receipts {
	const width = 32
	return &Receipts{
		holdings: holdings, keyValue: keyValue,
		rows: table.New[table.Name](set, (*Receipt).fields),
		byExpiry: table.NewCell(set, func(q *table.Queue[table.Name], c *table.Codec) {
			q.Fields(c, table.NameFields)
		}),
		order: table.NewOrder(set, width, table.NameFields),
	}
}

// Len returns the number of receipts.
func (r *Receipts) Len() int { return r.rows.Len() }

// Find returns a caller's receipt, even one that is due to be forgotten, or nil.
func (r *Receipts) Find(name, id string) *Receipt {
	if id == "" {
		return nil
	}
	return r.rows.Get(table.Name{Owner: name, Name: id})
}

// Want names a receipt that is about to be looked for, for [table.Set.Preload].
func (r *Receipts) Want(name, id string) {
	if id != "" {
		r.rows.Want(table.Name{Owner: name, Name: id})
	}
}

// WantDue is like [Receipts.Want] for the first few that have expired.
func (r *Receipts) WantDue(now change.Deadline, count int) {
	for item := range r.order.All(r.byExpiry.Get()) {
		if count == 0 || item.Rank > now.Rank() {
			return
		}
		r.rows.Want(item.Value)
		count--
	}
}

// HasExpired reports whether a receipt no longer counts.
func (r *Receipts) HasExpired(receipt *Receipt, now int64) bool {
	return r.holdings.Clock.Due(receipt.deadline, now)
}

// Values returns those that a receipt holds.
func (r *Receipts) Values(receipt *Receipt) [][]byte {
	values := make([][]byte, len(receipt.values))
	for i, body := range receipt.values {
		values[i] = r.holdings.Read(body)
	}
	return values
}

// Results returns those that a receipt holds.
func (r *Receipts) Results(receipt *Receipt) []messages.Result {
	values := r.Values(receipt)
	return recallResults(receipt.Decode().Results, &values)
}

// KeyRead is a large value that a request has read from a key.
type KeyRead struct {
	Global bool
	Key    string
	Body   content.Body
}

// Remember gives a receipt its position, and stores it. Reads are by the first byte of
// their values: one that its key still has is not written to the journal again.
func (r *Receipts) Remember(name string, receipt *events.Receipt, values [][]byte, reads map[*byte]KeyRead) {
	current := r.holdings.Change
	receipt.Position = current.Position
	event := current.Arena().Remembered(receipt)
	remembered := event.GetRequestRemembered()
	for i, value := range values {
		if len(value) > 0 {
			read, found := reads[&value[0]]
			if found && r.keyValue(events.ScopeName(name, read.Global), read.Key).ID() == read.Body.ID() {
				ofKey := &events.KeyValue{Index: uint32(i), Global: read.Global, Key: read.Key}
				remembered.KeyValues = append(remembered.KeyValues, ofKey)
				value = nil
			}
		}
		remembered.Values = append(remembered.Values, current.AddBody(value))
	}
	event.Name = name
	r.emit(event)
}

// Due returns when receipts may next be forgotten, or 0. It rounds up to a second, so that
// they go many to an entry.
func (r *Receipts) Due() int64 {
	oldest := r.byExpiry.Get().First()
	if oldest == nil {
		return 0
	}
	const second = int64(time.Second)
	return (r.holdings.Clock.Time(change.Deadline(oldest.Rank)) + second - 1) / second * second
}

// ForgetDue drops some of the receipts that have expired.
func (r *Receipts) ForgetDue() {
	current := r.holdings.Change
	var count uint32
	for range messages.SweepStep {
		if !events.Due(r.Due(), current.Time) && (count == 0 || !r.firstHasExpired()) {
			break
		}
		if !r.refileFirst() {
			r.dropFirst()
			count++
		}
	}
	if count > 0 {
		forgotten := &events.RequestsForgotten{Count: count}
		current.Add(&events.Event{Fact: &events.Event_RequestsForgotten{RequestsForgotten: forgotten}})
	}
}

func (r *Receipts) firstHasExpired() bool {
	first := r.byExpiry.Get().First()
	return first != nil && r.holdings.Clock.Due(change.Deadline(first.Rank), r.holdings.Change.Time)
}

// refileFirst moves the first receipt to its place if it has been replaced, and reports whether it had.
func (r *Receipts) refileFirst() bool {
	key := r.byExpiry.Get().First().Value
	if row := r.rows.Get(key); row.filedAt == row.place() {
		return false
	}
	r.file(key, r.rows.Edit(key))
	return true
}

func (r *Receipts) file(key table.Name, row *Receipt) {
	r.order.Move(r.byExpiry.Edit(), row.filedAt, row.place(), key)
	row.filedAt = row.place()
}

func (r *Receipts) dropFirst() {
	first := *r.byExpiry.Get().First()
	r.release(first.Value, r.rows.Get(first.Value))
	r.rows.Delete(first.Value)
	r.order.Remove(r.byExpiry.Edit(), first.Place)
}

func (r *Receipts) emit(event *events.Event) {
	r.holdings.Change.Add(event)
	r.Apply(event)
}

// Apply changes the rows by an event about receipts.
func (r *Receipts) Apply(event *events.Event) {
	if remembered := event.GetRequestRemembered(); remembered != nil {
		r.applyRemembered(event.Name, remembered)
	}
	for left := event.GetRequestsForgotten().GetCount(); left > 0; {
		if !r.refileFirst() {
			r.dropFirst()
			left--
		}
	}
}

func (r *Receipts) applyRemembered(name string, remembered *events.RequestRemembered) {
	key := table.Name{Owner: name, Name: remembered.Receipt.Id}
	account := content.Account{Name: name, Kind: content.IDs}
	row := r.rows.Edit(key)
	if row.encoded != nil {
		r.release(key, row)
	}
	receipt := remembered.Receipt
	row.Seq = receipt.Seq
	row.Position = receipt.Position
	row.Digest = receipt.Digest
	row.encoded, _ = receipt.MarshalVT() // Nothing in it can fail.
	row.deadline = r.holdings.Clock.Deadline(receipt.ExpiresAt)
	row.values = nil
	for _, body := range remembered.Values {
		row.values = append(row.values, r.holdings.Hold(body, account))
	}
	for _, ofKey := range remembered.KeyValues {
		row.values[ofKey.Index] = r.holdings.Share(r.keyValue(events.ScopeName(name, ofKey.Global), ofKey.Key), account)
	}
	r.holdings.Charge(account, 1, len(row.encoded))
	if row.filedAt.Rank == 0 || row.deadline.Rank() < row.filedAt.Rank {
		r.file(key, row)
	}
}

func (r *Receipts) release(key table.Name, row *Receipt) {
	account := content.Account{Name: key.Owner, Kind: content.IDs}
	for _, body := range row.values {
		r.holdings.Release(body, account)
	}
	r.holdings.Charge(account, -1, len(row.encoded))
}

// Write gives the events that rebuild the receipts.
func (r *Receipts) Write(w content.Writer) {
	for key, row := range r.rows.All() {
		remembered := &events.RequestRemembered{Receipt: row.Decode()}
		remembered.Receipt.ExpiresAt = r.holdings.Clock.Time(row.deadline)
		for _, body := range row.values {
			remembered.Values = append(remembered.Values, w.AddBody(body))
		}
		w.Add(&events.Event{Name: key.Owner, Fact: &events.Event_RequestRemembered{RequestRemembered: remembered}})
	}
}

// Check compares the order with the receipts. It holds them all in memory.
func (r *Receipts) Check() error {
	var places []table.Place
	for _, row := range r.rows.All() {
		places = append(places, slices.MinFunc([]table.Place{row.filedAt, row.place()}, table.Place.Compare))
	}
	return errors.Join(r.rows.Check("receipts"), r.order.Check("the order of receipts", r.byExpiry.Get(), places, true))
}
