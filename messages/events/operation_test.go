package events_test

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// fill gives a field of an operation some value.
func fill(field reflect.Value) {
	switch field.Kind() { //nolint:exhaustive // The rest are numbers.
	case reflect.String:
		field.SetString("text")
	case reflect.Bool:
		field.SetBool(true)
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		fill(field.Elem())
	case reflect.Struct:
		if field.Type() == reflect.TypeFor[time.Time]() {
			field.Set(reflect.ValueOf(time.Unix(7, 0).UTC()))
			return
		}
		fill(field.Field(0))
	case reflect.Map:
		field.Set(reflect.ValueOf(messages.Headers{"name": "value"}))
	case reflect.Slice:
		field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		fill(field.Index(0))
	default:
		field.Set(reflect.ValueOf('7').Convert(field.Type()))
	}
}

// commit returns the stored entry of a turn whose one operation had an effect, with these bodies.
func commit(op *messages.Op, bodies ...[]byte) []byte {
	entry := &events.Entry{Cause: &events.Cause{}, Events: []*events.Event{{}}, Bodies: bodies}
	entry.Cause.StartOperations(1)
	entry.AddOperation(op, 0)
	stored, _ := entry.MarshalVT()
	return stored
}

func TestEveryFieldOfAnOperationComesBack(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[messages.Op]()) {
		if field.Anonymous {
			continue
		}
		given := messages.Op{Kind: "new"}
		fill(reflect.ValueOf(&given).Elem().FieldByIndex(field.Index))
		var entry events.Entry
		if err := entry.UnmarshalVT(commit(&given)); err != nil {
			t.Fatal(err)
		}
		stored, kept, err := entry.Operations()
		if err != nil || !kept || len(stored) != 1 {
			t.Fatalf("%s: got %v, %t, %v", field.Name, stored, kept, err)
		}
		got, err := stored[0].Op(&entry)
		given.IfValue = nil // It may be secret, so it must not come back.
		if diff := cmp.Diff(given, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", field.Name, err, diff)
		}
	}
}

func TestAnOperationAddsNoCopyOfItsContent(t *testing.T) {
	const content = `"some content"`
	set := messages.StateCommand{Command: messages.TryAdd, Value: messages.JSON(content)}
	for _, op := range []messages.Op{
		{Body: messages.Body{JSON: messages.JSON(content)}},
		{Body: messages.Body{Text: new(content)}},
		{StateCommand: set},
	} {
		if count := bytes.Count(commit(&op, []byte(content)), []byte(content)); count != 1 {
			t.Errorf("the entry of %+v has its content %d times", op, count)
		}
	}
	if bytes.Contains(commit(&messages.Op{StateCommand: set}), []byte(content)) {
		t.Error("the entry has a value that no key got")
	}
}

// BenchmarkOperations is what a usual turn pays for having its operations journalled.
func BenchmarkOperations(b *testing.B) {
	body, state := bytes.Repeat([]byte("1"), 256), []byte(`{"count":1}`)
	ops := []messages.Op{
		{Kind: messages.OpSend, Handle: "~t1234567", Type: "reply", Body: messages.Body{JSON: body}},
		{Kind: messages.OpSetState, StateCommand: messages.StateCommand{Value: state}},
	}
	entry := &events.Entry{Cause: &events.Cause{}, Bodies: [][]byte{body, state}}
	b.ReportAllocs()
	for b.Loop() {
		entry.Cause.StartOperations(len(ops))
		for i := range ops {
			entry.AddOperation(&ops[i], 0)
		}
	}
	b.ReportMetric(float64(entry.Cause.SizeVT()), "stored-B/op")
}
