package table_test

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parley/parley/actors/internal/core/table"
)

type row struct {
	text  string
	queue table.Queue[int]
}

func (r *row) fields(c *table.Codec) {
	c.String(&r.text)
	r.queue.Fields(c, table.NumberFields)
}

type schema struct {
	*table.Set
	rows  table.Table[table.Name, row]
	items *table.Order[int]
	count *table.Cell[int]
}

func newSchema(set *table.Set) schema {
	return schema{
		set, table.New[table.Name](set, (*row).fields), table.NewOrder(set, 3, table.NumberFields[int]),
		table.NewCell(set, table.NumberFields[int]),
	}
}

func (s schema) String() string {
	var text strings.Builder
	fmt.Fprintln(&text, *s.count.Get(), s.rows.Len())
	for key, r := range s.rows.All() {
		fmt.Fprintf(&text, "%q %d %d:", key, len(r.text), r.queue.Len())
		for item := range s.items.All(&r.queue) {
			fmt.Fprint(&text, " ", item.Rank, "=", item.Value)
		}
		fmt.Fprintln(&text)
	}
	return text.String()
}

// model is the same state in plain maps.
type model struct {
	count  int
	texts  map[table.Name]int
	queues map[table.Name]map[uint64]int
}

func (m model) clone() model {
	copied := model{m.count, maps.Clone(m.texts), map[table.Name]map[uint64]int{}}
	for key, queue := range m.queues {
		copied.queues[key] = maps.Clone(queue)
	}
	return copied
}

func (m model) String() string {
	var text strings.Builder
	fmt.Fprintln(&text, m.count, len(m.texts))
	for _, key := range slices.SortedFunc(maps.Keys(m.texts), table.Name.Compare) {
		fmt.Fprintf(&text, "%q %d %d:", key, m.texts[key], len(m.queues[key]))
		for _, rank := range slices.Sorted(maps.Keys(m.queues[key])) {
			fmt.Fprint(&text, " ", rank, "=", m.queues[key][rank])
		}
		fmt.Fprintln(&text)
	}
	return text.String()
}

func changeBoth(t *testing.T, random *rand.Rand, s schema, m *model) {
	names := []string{"", "a", "a\x00"}
	key := table.Name{Owner: names[random.IntN(3)], Name: names[random.IntN(3)]}
	m.count++
	*s.count.Edit()++
	if random.IntN(25) == 0 {
		for r := s.rows.Edit(key); r.queue.Len() > 0; {
			s.items.Remove(&r.queue, r.queue.First().Place)
		}
		s.rows.Delete(key)
		delete(m.texts, key)
		delete(m.queues, key)
		return
	}
	if _, present := m.texts[key]; present != (s.rows.Peek(key) != nil) {
		t.Fatalf("key %q: present is %t", key, !present)
	} else if !present {
		m.queues[key] = map[uint64]int{}
	}
	r := s.rows.Edit(key)
	m.texts[key] = random.IntN(3000)
	r.text = strings.Repeat("x", m.texts[key])
	place := table.Place{Rank: random.Uint64N(30)}
	if first := r.queue.First(); first != nil && random.IntN(5) == 0 {
		place = first.Place
	}
	want, present := m.queues[key][place.Rank]
	if got, found := s.items.Get(&r.queue, place); got != want || found != present {
		t.Fatalf("rank %d of %q is %d, %t; want %d, %t", place.Rank, key, got, found, want, present)
	}
	if present {
		s.items.Remove(&r.queue, place)
		delete(m.queues[key], place.Rank)
	} else {
		s.items.Insert(&r.queue, place, m.count)
		m.queues[key][place.Rank] = m.count
	}
}

func TestTablesAreMapsWhateverIsInMemory(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		store := table.NewMemory()
		limit := []int{0, table.NoCache, 10_000}[seed%3]
		s := newSchema(table.Open(store, limit))
		m := model{texts: map[table.Name]int{}, queues: map[table.Name]map[uint64]int{}}
		expect := func(what string, got schema, want model) {
			if got.String() != want.String() {
				t.Fatalf("seed %d: %s has\n%s; want\n%s", seed, what, got, want)
			}
		}
		var inFlight *table.WriteBack
		stored, taken := m.clone(), m.clone()
		frozen := s.Freeze()
		frozenModel := m.clone()
		for range 300 {
			before := m.clone()
			if random.IntN(3) == 0 {
				s.Preload(func() { s.rows.Want(table.Name{Owner: "a", Name: "a"}); s.rows.Want(table.Name{}) })
			}
			s.Begin()
			for range random.IntN(8) {
				changeBoth(t, random, s, &m)
			}
			switch random.IntN(12) {
			case 0, 1:
				s.Undo()
				m = before
			default:
				s.Keep()
			}
			switch step := random.IntN(20); {
			case step < 5 && inFlight == nil:
				inFlight, taken = s.BeginWriteBack(), m.clone()
			case step < 5:
				if err := inFlight.Store(nil); err != nil {
					t.Fatal(err)
				}
				inFlight = nil
				stored = taken
			case step == 5:
				expect("a frozen set", newSchema(table.Read(frozen)), frozenModel)
				frozen, frozenModel = s.Freeze(), m.clone()
			case step == 6 && random.IntN(5) == 0:
				s, m, inFlight = newSchema(table.Open(store, limit)), stored.clone(), nil
			case step < 15:
				s.Tidy()
			}
			expect("the set", s, m)
		}
	}
}

func TestAStateThatFitsInMemoryReadsNoStore(t *testing.T) {
	s := newSchema(table.Open(table.NewMemory(), 1<<20))
	s.rows.Edit(table.Name{Name: "here"})
	if err := s.BeginWriteBack().Store(nil); err != nil {
		t.Fatal(err)
	}
	s.Tidy()
	before := s.Stats()
	if s.rows.Get(table.Name{Name: "here"}) == nil || s.rows.Get(table.Name{Name: "absent"}) != nil {
		t.Error("the rows are wrong")
	}
	s.rows.Edit(table.Name{Name: "passing"})
	s.rows.Delete(table.Name{Name: "passing"})
	if s.Stats().Misses != before.Misses || s.UnwrittenBytes() != 0 {
		t.Errorf("got %+v after %+v, with %d bytes unwritten", s.Stats(), before, s.UnwrittenBytes())
	}
}

type failingStore struct{ *table.Memory }

func (failingStore) Write(iter.Seq2[[]byte, []byte]) error { return errors.New("planted") }

func TestAFailedWriteBackMakesTheSetUnusable(t *testing.T) {
	s := newSchema(table.Open(failingStore{table.NewMemory()}, table.NoCache))
	s.rows.Edit(table.Name{})
	for range 2 {
		if s.BeginWriteBack().Store(nil) == nil {
			t.Error("a write-back succeeded")
		}
	}
	defer func() {
		if failure, _ := recover().(error); !errors.Is(failure, table.ErrStore) {
			t.Errorf("got %v; want a failure of the store", failure)
		}
	}()
	s.Tidy()
}

func TestALongQueueKeepsItsOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	s := newSchema(table.Open(table.NewMemory(), 0))
	queue := &s.rows.Edit(table.Name{}).queue
	ranks := random.Perm(2000)
	for _, rank := range ranks {
		s.items.Insert(queue, table.Place{Rank: uint64(rank)}, rank)
	}
	for _, rank := range ranks[:1500] {
		s.items.Remove(queue, table.Place{Rank: uint64(rank)})
	}
	var got []int
	for rank := 2000; rank < 3000; rank++ {
		s.items.Insert(queue, table.Place{Rank: uint64(rank)}, rank)
		ranks = append(ranks, rank)
		got = append(got, queue.First().Value)
		s.items.Remove(queue, queue.First().Place)
	}
	for item := range s.items.All(queue) {
		got = append(got, item.Value)
	}
	if !slices.Equal(got, slices.Sorted(slices.Values(ranks[1500:]))) {
		t.Errorf("got %v", got)
	}
}

// Its index is then several pages deep.
func TestAVeryLongQueueLeavesNothingBehind(t *testing.T) {
	const count = 20_000
	random := rand.New(rand.NewPCG(2, 0))
	store := table.NewMemory()
	s := newSchema(table.Open(store, table.NoCache))
	place := func(rank int) table.Place { return table.PlaceAt(uint64(rank), fmt.Sprintf("<%d>", rank%2)) }
	queue := func() *table.Queue[int] { return &s.rows.Edit(table.Name{}).queue }
	writeBack := func() {
		if err := s.BeginWriteBack().Store(nil); err != nil {
			t.Fatal(err)
		}
		s.Tidy()
	}
	for _, rank := range random.Perm(count) {
		s.items.Insert(queue(), place(rank), rank)
	}
	writeBack()
	for _, half := range random.Perm(count / 2) {
		s.items.Remove(queue(), place(2*half+1))
	}
	writeBack()
	_ = store.Scan(nil, []byte{table.Reserved}, func(_, value []byte) bool {
		if strings.Contains(string(value), "<1>") {
			t.Fatal("a row holds the name of an item that has gone")
		}
		return true
	})
	for rank := 0; rank < count; rank += 2 {
		next := s.items.Cursor(queue(), place(max(rank-1, 0)))
		if first := queue().First(); first.Value != rank || next.Item().Value != rank {
			t.Fatalf("got %d and %d; want %d", first.Value, next.Item().Value, rank)
		}
		s.items.Remove(queue(), place(rank))
	}
	if s.Rows() != 1 {
		t.Errorf("%d rows are left beside the queue's own", s.Rows()-1)
	}
}

func TestAPreloadFollowsOneRowToTheNext(t *testing.T) {
	store := table.NewMemory()
	s := newSchema(table.Open(store, 0))
	s.rows.Edit(table.Name{Name: "first"}).text = "second"
	s.rows.Edit(table.Name{Name: "second"}).text = "absent"
	if err := s.BeginWriteBack().Store(nil); err != nil {
		t.Fatal(err)
	}
	s = newSchema(table.Open(store, 0))
	walk := func(get func(table.Name) *row) (length int) {
		for r := get(table.Name{Name: "first"}); r != nil; r = get(table.Name{Name: r.text}) {
			length++
		}
		return length
	}
	s.Preload(func() { walk(s.rows.Want) })
	before := s.Stats().Misses
	if length := walk(s.rows.Get); length != 2 || s.Stats().Misses != before {
		t.Errorf("found %d rows, with %d more reads", length, s.Stats().Misses-before)
	}
}

func TestAPreloadHasAllThatAQueuesNextItemNeeds(t *testing.T) {
	store := table.NewMemory()
	key := table.Name{Name: "queue"}
	for rank := range uint64(200) {
		s := newSchema(table.Open(store, 0))
		s.Preload(func() {
			if r := s.rows.Want(key); r != nil {
				s.items.WantEnd(&r.queue)
			}
		})
		before := s.Stats().Misses
		s.items.Insert(&s.rows.Edit(key).queue, table.Place{Rank: rank}, 0)
		if reads := s.Stats().Misses - before; reads != 0 {
			t.Fatalf("item %d took %d more reads", rank, reads)
		}
		if err := s.BeginWriteBack().Store(nil); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDeletedRowsLeaveTheCache(t *testing.T) {
	const count = 100
	store := table.NewMemory()
	s := newSchema(table.Open(store, 0))
	for i := range count + 1 {
		s.rows.Edit(table.Name{Name: fmt.Sprint(i)})
	}
	if err := s.BeginWriteBack().Store(nil); err != nil {
		t.Fatal(err)
	}
	// One row stays on disk, so the table cannot tell from memory that a key has none.
	s = newSchema(table.Open(store, 1<<20))
	before := s.Stats().Memory
	for i := range count {
		key := table.Name{Name: fmt.Sprint(i)}
		s.Preload(func() { s.rows.Want(key) })
		s.rows.Delete(key)
	}
	if err := s.BeginWriteBack().Store(nil); err != nil {
		t.Fatal(err)
	}
	s.Tidy()
	if kept := s.Stats().Memory - before; kept != 0 {
		t.Errorf("%d deleted rows keep %d bytes", count, kept)
	}
}

// The race detector has the last word on this one.
func TestAWriteBackHoldsTheRowsAsTheyWereWhileTheyChange(t *testing.T) {
	const count = 2000
	store := table.NewMemory()
	s := newSchema(table.Open(store, 0))
	setAll := func(text string) {
		for i := range count {
			s.rows.Edit(table.Name{Name: fmt.Sprint(i)}).text = text
		}
	}
	setAll("before")
	inFlight := s.BeginWriteBack()
	stored := make(chan error)
	s.rows.Delete(table.Name{Name: "1999"})
	go func() { stored <- inFlight.Store(nil) }()
	setAll("after")
	if err := <-stored; err != nil {
		t.Fatal(err)
	}
	seen := 0
	for _, r := range newSchema(table.Read(store)).rows.All() {
		if r.text == "before" {
			seen++
		}
	}
	if seen != count {
		t.Errorf("%d of %d rows were stored as they had been", seen, count)
	}
}
