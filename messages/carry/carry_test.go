package carry_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/carry"
)

const refused = "refused"

type line struct {
	ID   int    `json:",omitempty"`
	SKU  string `json:",omitempty"`
	N    int    `json:",omitempty"`
	Note string `json:",omitempty"`
}

type Base struct {
	Owner string `json:"owner,omitempty"`
}

// level knows two of the names that a newer program has.
type level int

func (l *level) UnmarshalText(name []byte) error {
	*l = level(slices.Index([]string{"low", "high"}, string(name)) + 1)
	return nil
}

func (l level) MarshalText() ([]byte, error) { return []byte([]string{"other", "low", "high"}[l]), nil }

// person reads an old name into a new one.
type person struct{ Full string }

func (p *person) UnmarshalJSON(text []byte) error {
	var read struct{ Name, Full string }
	err := json.Unmarshal(text, &read)
	p.Full = read.Name + read.Full
	return err
}

// money needs its amount, and is written as a string.
type money struct{ cents int }

func (m *money) UnmarshalJSON(text []byte) error {
	var read struct{ Cents *int }
	if json.Unmarshal(text, &read) != nil {
		_, err := fmt.Sscanf(string(text), `"%d"`, &m.cents)
		return err
	}
	m.cents = *read.Cents
	return nil
}

func (m money) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, `"%d"`, m.cents), nil }

type order struct {
	Base
	N       int
	Count   int             `json:",omitempty"`
	Inner   line            `json:",omitzero"`
	Next    *line           `json:",omitempty"`
	Lines   []line          `json:",omitempty"`
	Done    []*line         `json:",omitempty"`
	ByName  map[string]line `json:",omitempty"`
	ByID    map[int]line    `json:",omitempty"`
	Pair    [2]int          `json:",omitzero"`
	Any     any             `json:",omitempty"`
	Float   float64         `json:",omitempty"`
	At      time.Time       `json:",omitzero"`
	Level   *level          `json:",omitempty"`
	Person  *person         `json:",omitempty"`
	Money   *money          `json:",omitempty"`
	Hidden  int             `json:"-"`
	Retired carry.Dropped   `json:",omitzero"`
}

func rewrite[T any](t testing.TB, stored string, change func(*T)) string {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(stored), &value); err != nil {
		t.Fatal(err)
	}
	change(&value)
	after, err := json.Marshal(&value)
	if err != nil {
		t.Fatal(err)
	}
	merged, err := carry.Replace[T]([]byte(stored), after)
	if errors.Is(err, carry.ErrUnknownFields) {
		return refused
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(merged)
}

func TestWhatATypeLacksIsCarried(t *testing.T) {
	const a, b = `{"SKU":"a","N":1,"x":"A"}`, `{"SKU":"b","N":1,"x":"B"}`
	const lines = `{"N":0,"Lines":[` + a + `,` + b + `]}`
	add := func(o *order) { o.N++ }
	for name, test := range map[string]struct {
		stored string
		change func(*order)
		want   string
	}{
		"a field":    {`{"N":1,"Currency":"CHF"}`, add, `{"N":2,"Currency":"CHF"}`},
		"empty ones": {`{"N":1,"a":null,"b":0,"c":[],"":{}}`, add, `{"N":2,"a":null,"b":0,"c":[],"":{}}`},
		"spacing":    {"{ \"N\" : 1 ,\n \"x\" : [1] }", add, `{"N":2,"x":[1]}`},
		"odd text":   {`{"owner":"\ud83d","N":1,"\ud83d":"<"}`, add, `{"owner":"\ud83d","N":2,"\ud83d":"<"}`},
		"ignored":    {`{"N":1,"Hidden":3}`, add, `{"N":2,"Hidden":3}`},
		"embedded":   {`{"owner":"a","N":0,"x":1}`, func(o *order) { o.Owner = "" }, `{"N":0,"x":1}`},
		"nested": {
			`{"N":0,"Inner":{"N":1,"x":1},"Next":{"N":5,"y":{"z":[2]}}}`, func(o *order) { o.Inner.N++ },
			`{"N":0,"Inner":{"N":2,"x":1},"Next":{"N":5,"y":{"z":[2]}}}`,
		},
		"a pointer set to nil": {`{"N":0,"Next":` + a + `}`, func(o *order) { o.Next = nil }, `{"N":0}`},
		"another id in its place": {
			`{"N":0,"Next":{"ID":1,"x":1}}`, func(o *order) { o.Next = &line{ID: 2} }, refused,
		},

		"emptied":          {`{"N":0,"Count":3,"x":1}`, func(o *order) { o.Count = 0 }, `{"N":0,"x":1}`},
		"empty, kept":      {`{"N":0,"Count":0,"Lines":[]}`, add, `{"N":1,"Count":0,"Lines":[]}`},
		"empty, then set":  {`{"N":0,"count":0}`, func(o *order) { o.Count = 2 }, `{"N":0,"count":2}`},
		"in a zero struct": {`{"N":0,"Inner":{"x":1}}`, add, `{"N":1,"Inner":{"x":1}}`},
		"zero struct, set": {
			`{"N":0,"Inner":{"x":1}}`, func(o *order) { o.Inner.N = 1 }, `{"N":0,"Inner":{"N":1,"x":1}}`,
		},
		"another case":      {`{"n":1,"next":{"n":7,"x":1}}`, add, `{"n":2,"next":{"n":7,"x":1}}`},
		"its case, emptied": {`{"N":0,"count":3}`, func(o *order) { o.Count = 0 }, `{"N":0}`},
		"both cases":        {`{"N":1,"n":7}`, add, refused},

		"a map's entry changed": {
			`{"N":0,"ByName":{"A":` + a + `,"a":` + b + `}}`, func(o *order) { o.ByName["a"] = line{SKU: "b", N: 2} },
			`{"N":0,"ByName":{"A":` + a + `,"a":{"SKU":"b","N":2,"x":"B"}}}`,
		},
		"deleted": {
			`{"N":0,"ByID":{"1":` + a + `,"2":` + b + `}}`, func(o *order) { delete(o.ByID, 1) },
			`{"N":0,"ByID":{"2":` + b + `}}`,
		},
		"renamed": {
			`{"N":0,"ByID":{"1":` + a + `}}`, func(o *order) { o.ByID = map[int]line{2: o.ByID[1]} },
			`{"N":0,"ByID":{"2":` + a + `}}`,
		},
		"swapped": {
			`{"N":0,"ByID":{"1":` + a + `,"2":` + b + `}}`,
			func(o *order) { o.ByID[1], o.ByID[2] = o.ByID[2], o.ByID[1] },
			refused,
		},

		"a list untouched": {lines, add, `{"N":1,"Lines":[` + a + `,` + b + `]}`},
		"appended": {
			lines, func(o *order) { o.Lines = append(o.Lines, o.Lines[0]) },
			`{"N":0,"Lines":[` + a + `,` + b + `,{"SKU":"a","N":1}]}`,
		},
		"reordered": {lines, func(o *order) { slices.Reverse(o.Lines) }, `{"N":0,"Lines":[` + b + `,` + a + `]}`},
		"removed":   {lines, func(o *order) { o.Lines = o.Lines[1:] }, `{"N":0,"Lines":[` + b + `]}`},
		"changed": {
			lines, func(o *order) { o.Lines[0].N++ }, `{"N":0,"Lines":[{"SKU":"a","N":2,"x":"A"},` + b + `]}`,
		},
		"replaced": {lines, func(o *order) { o.Lines[0] = line{SKU: "c", N: 1} }, refused},
		"one out, one in": {
			lines, func(o *order) { o.Lines = append(o.Lines[1:], line{SKU: "a", N: 2}) }, refused,
		},
		"changed and reordered, with ids": {
			`{"N":0,"Lines":[{"ID":1,"x":1},{"ID":2,"x":2},{"ID":3,"x":3}]}`,
			func(o *order) { o.Lines = []line{{ID: 3, Note: "n"}, {ID: 1, N: 4}} },
			`{"N":0,"Lines":[{"ID":3,"Note":"n","x":3},{"ID":1,"N":4,"x":1}]}`,
		},
		"changed to look like another": {
			`{"N":0,"Lines":[{"N":2,"x":1},{"N":1}]}`, func(o *order) { o.Lines = []line{{N: 3}, {N: 2}} }, refused,
		},
		"one of two that look alike": {
			`{"N":0,"Lines":[{"N":1,"x":1},{"N":1,"x":2}]}`, func(o *order) { o.Lines = o.Lines[1:] }, refused,
		},
		"only empty fields, which stop nothing": {
			`{"N":0,"Lines":[{"SKU":"a","Note":""}]}`,
			func(o *order) { o.Lines[0].SKU = "b" },
			`{"N":0,"Lines":[{"SKU":"b"}]}`,
		},
		"moved to another list": {
			lines, func(o *order) {
				o.Done = []*line{&o.Lines[0]}
				o.Lines = o.Lines[1:]
			},
			`{"N":0,"Lines":[` + b + `],"Done":[` + a + `]}`,
		},
		"moved and changed": {
			lines, func(o *order) {
				o.Done = []*line{{SKU: "a", Note: "done"}}
				o.Lines = o.Lines[1:]
			}, refused,
		},
		"moved over another": {
			`{"N":0,"Next":` + a + `,"Lines":[` + b + `]}`, func(o *order) {
				o.Next = &o.Lines[0]
				o.Lines = nil
			}, refused,
		},
		"a longer array":          {`{"N":0,"Pair":[1,2,3]}`, add, `{"N":1,"Pair":[1,2,3]}`},
		"a longer array, changed": {`{"N":0,"Pair":[1,2,3]}`, func(o *order) { o.Pair[0]++ }, refused},

		"large numbers": {
			`{"N":0,"Any":{"id":12345678901234567891},"Float":0.10000000000000000001,"x":1e999}`, add,
			`{"N":1,"Any":{"id":12345678901234567891},"Float":0.10000000000000000001,"x":1e999}`,
		},
		"a large number in a list": {
			`{"N":0,"Any":[9007199254740993]}`, func(o *order) { o.Any = []any{1, float64(9007199254740993)} },
			`{"N":0,"Any":[1,9007199254740993]}`,
		},
		"a time's spelling": {
			`{"N":0,"At":"2030-01-01T00:00:00.000Z"}`, add, `{"N":1,"At":"2030-01-01T00:00:00.000Z"}`,
		},
		"a newer name": {`{"N":0,"Level":"top"}`, add, `{"N":1,"Level":"top"}`},
		"a type that migrates": {
			`{"N":0,"Person":{"Name":"a","x":1}}`,
			func(o *order) { o.Person.Full = "b" },
			`{"N":0,"Person":{"Full":"b","x":1}}`,
		},
		"another shape":          {`{"N":0,"Money":{"Cents":1,"x":1}}`, add, `{"N":1,"Money":{"Cents":1,"x":1}}`},
		"another shape, changed": {`{"N":0,"Money":{"Cents":1,"x":1}}`, func(o *order) { o.Money.cents++ }, refused},
		"another shape, whole": {
			`{"N":0,"Money":{"Cents":1}}`, func(o *order) { o.Money.cents++ }, `{"N":0,"Money":"2"}`,
		},
		"dropped on purpose": {`{"N":0,"retired":{"a":1},"x":1}`, add, `{"N":1,"x":1}`},
	} {
		if got := rewrite(t, test.stored, test.change); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestADroppedFieldNeedsItsTag(t *testing.T) {
	if _, err := json.Marshal(struct{ Old carry.Dropped }{}); err == nil || !strings.Contains(err.Error(), "omitzero") {
		t.Error(err)
	}
}

func TestTheDeepestAndLargestValue(t *testing.T) {
	type chain struct {
		N    int    `json:",omitempty"`
		Next *chain `json:",omitempty"`
	}
	nest := func(inner string) string {
		return strings.Repeat(`{"Next":`, messages.MaxDepth-1) + inner + strings.Repeat("}", messages.MaxDepth-1)
	}
	large := `"x":"` + strings.Repeat("a", 2<<20) + `"}`
	got := rewrite(t, nest("{"+large), func(c *chain) {
		for c.Next != nil {
			c = c.Next
		}
		c.N++
	})
	if got != nest(`{"N":1,`+large) {
		t.Errorf("got %s", messages.Clip(got, 100))
	}
}

func BenchmarkCarrying(b *testing.B) {
	for _, count := range []int{1, 1000, 50_000} {
		lines := make([]string, count)
		for i := range lines {
			lines[i] = fmt.Sprintf(`{"SKU":"s%d","N":1,"x":%d}`, i, i)
		}
		stored := `{"N":0,"Lines":[` + strings.Join(lines, ",") + `]}`
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				rewrite(b, stored, func(o *order) { o.Lines[0].N++ })
			}
		})
	}
}

// A program alone meets these, when it puts an int64 in an any. No newer worker would come for its turn.
func TestLongIntegersStopNoChange(t *testing.T) {
	type log struct{ Events []map[string]any }
	const first = `{"at":1900000000000000001,"end":1900000000000000002,"step":"new"}`
	const second = `{"at":1900000000000100001,"step":"new"}`
	const stored = `{"Events":[` + first + `,` + second + `]}`
	paid := func(event string) string { return strings.Replace(event, "new", "paid", 1) }
	for name, test := range map[string]struct {
		change func(*log)
		want   string
	}{
		"changed": {func(l *log) { l.Events[0]["step"] = "paid" }, paid(first) + `,` + second},
		"one out, one in": {
			func(l *log) { l.Events = append(l.Events[1:], map[string]any{"at": 5}) }, second + `,{"at":5}`,
		},
		"moved and changed": {
			func(l *log) {
				slices.Reverse(l.Events)
				l.Events[0]["step"] = "paid"
			},
			paid(second) + `,` + first,
		},
	} {
		if got := rewrite(t, stored, test.change); got != `{"Events":[`+test.want+`]}` {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestLongIntegersThatLookAlikeAreNotMixedUp(t *testing.T) {
	for _, stored := range []string{
		`[1900000000000000001,1900000000000000002]`,
		`[{"n":1900000000000000001},{"n":1900000000000000002}]`,
	} {
		if got := rewrite(t, stored, func(list *[]any) { *list = (*list)[1:] }); got != refused {
			t.Errorf("%s became %s", stored, got)
		}
	}
}
