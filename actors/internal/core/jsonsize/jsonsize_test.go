package jsonsize

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

// plainFields hold ids that the broker makes, which need no escapes.
var plainFields = []string{"ID", "Dialog"}

// worst returns a value with every field set, but for those named in except. Its texts are so long that no slack in a
// bound can hide one that is not counted.
func worst[T any](except ...string) *T {
	value := new(T)
	fill(reflect.ValueOf(value).Elem(), "", except)
	return value
}

func fill(v reflect.Value, name string, except []string) {
	const length = 1000
	switch {
	case slices.Contains(except, name):
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(0, math.MaxInt64).In(time.FixedZone("", 3600))))
	case v.Type() == reflect.TypeFor[messages.JSON]():
		v.SetBytes([]byte(strings.Repeat("1", length)))
	case v.CanInt():
		v.SetInt(math.MinInt64 >> (64 - v.Type().Bits()))
	case v.CanUint():
		v.SetUint(math.MaxUint64 >> (64 - v.Type().Bits()))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Type() == reflect.TypeFor[string]() && !slices.Contains(plainFields, name):
		v.SetString(strings.Repeat("\x01\"", length))
	case v.Kind() == reflect.String:
		v.SetString(strings.Repeat("x", length))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name, except)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		// A type that holds a list of its own kind is filled one level deep.
		for i := range v.Len() {
			fill(v.Index(i), "", append(slices.Clip(except), name))
		}
	case v.Kind() == reflect.Map:
		key := reflect.New(v.Type().Key()).Elem()
		fill(key, "", except)
		item := reflect.New(v.Type().Elem()).Elem()
		fill(item, "", except)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, item)
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			fill(value, field.Name, except)
		}
	default:
		panic("cannot fill a " + v.Type().String())
	}
}

func checkBound[T any](t *testing.T, value *T, bound int) {
	t.Helper()
	encoded, err := messages.Encode(value)
	if err != nil {
		t.Fatal(err)
	}
	if size := len(encoded) + len(","); size > bound {
		t.Errorf("a %T takes %d bytes, but its bound is %d; count its new field", value, size, bound)
	}
}

func TestADeliveryFitsItsBound(t *testing.T) {
	delivery := worst[messages.Delivery]("Body")
	delivery.Tx = "18446744073709551615.18446744073709551615"
	bound := Delivery(delivery.Group, len(delivery.State))
	for i := range delivery.Messages {
		m := &delivery.Messages[i]
		m.Text = new("body")
		size := Message(m, messages.QuotedSize(*m.Text))
		checkBound(t, m, size)
		bound += size
	}
	for i := range delivery.Endpoints {
		size := Endpoint(&delivery.Endpoints[i])
		checkBound(t, &delivery.Endpoints[i], size)
		bound += size
	}
	for i := range delivery.Records {
		size := Record(len(delivery.Records[i].Value))
		checkBound(t, &delivery.Records[i], size)
		bound += size
	}
	checkBound(t, delivery, bound)

	// Replies of the API have an encoder of their own.
	reply := &messages.Reply{Deliveries: []messages.Delivery{*delivery}}
	if encoded, err := messages.EncodeFrequent(reply); err != nil || len(encoded) > bound+messages.BatchReplyBytes {
		t.Errorf("the reply takes %d bytes (%v), but its delivery's bound is %d", len(encoded), err, bound)
	}
}

func TestAPeekedGroupFitsTheBoundOfADelivery(t *testing.T) {
	peeked := worst[messages.PeekedGroup]("Messages")
	peeked.Status = messages.GroupRetrying
	checkBound(t, peeked, Delivery(peeked.Group, len(peeked.State)))
}

func TestEachKindOfResultFitsItsBound(t *testing.T) {
	for _, result := range []*messages.Result{
		worst[messages.Result](),
		worst[messages.Result]("Sends", "StateResult"),
		worst[messages.Result]("Sends", "Seq", "Delivered"),
		worst[messages.Result]("Sends", "Seq", "Delivered", "StateResult"),
	} {
		checkBound(t, result, Results([]messages.Result{*result}))
	}
}

func TestWhatReadsShowFitsItsBound(t *testing.T) {
	key := worst[messages.Key]()
	checkBound(t, key, Key(key))
	named := worst[messages.NamedGroupState]()
	checkBound(t, named, GroupState(named.Group, &named.GroupState))
	found := worst[messages.FoundGroup]()
	checkBound(t, found, GroupState("", &found.GroupState))
}

func TestBatchReplyBytesCoversTheRestOfAReply(t *testing.T) {
	reply := worst[messages.Reply]("Error", "StateResult", "Results", "Deliveries")
	reply.Results = []messages.Result{}
	reply.Deliveries = []messages.Delivery{}
	checkBound(t, reply, messages.BatchReplyBytes)

	for _, refusal := range []*messages.Error{worst[messages.Error](), worst[messages.Error]("DialogError")} {
		refusal.Code = messages.ContractViolation
		checkBound(t, &messages.Reply{Error: refusal}, messages.BatchReplyBytes+Refusal(refusal))
	}
}

func TestAnEmptyPageFitsItsBound(t *testing.T) {
	checkPage[messages.DeadLetters](t, "DeadLetters")
	checkPage[messages.Dialogs](t, "Endpoints")
	checkPage[messages.Groups](t, "Groups")
	checkPage[messages.GroupStates](t, "Groups", "Brokers")
	checkPage[messages.Keys](t, "Keys", "Brokers")
	checkPage[messages.Peeked](t, "Groups")
	checkPage[messages.Records](t, "Records")
	checkPage[messages.Schedules](t, "Schedules")
}

// checkPage leaves out the lists that are sized apart, and Away, which only a client fills in.
func checkPage[T any](t *testing.T, lists ...string) {
	t.Helper()
	page := worst[T](append(lists, "Away")...)
	longest := "18446744073709551615/" + strings.Repeat("\x01", messages.MaxIDBytes)
	reflect.ValueOf(page).Elem().FieldByName("Next").SetString(longest)
	checkBound(t, page, Page())
}

func TestTheFixedPartFollowsTheType(t *testing.T) {
	type inner struct {
		Count int8 `json:"count"`
	}
	type grown struct {
		Wait  messages.Duration `json:"wait"`
		At    *time.Time        `json:"at"`
		Sum   uint32            `json:"sum"`
		Inner inner             `json:"inner"`
	}
	value := worst[grown]()
	value.Wait++
	checkBound(t, value, fixedBytes[grown]())
	if slack := fixedBytes[grown]() - Measure(value); slack != len(",,") {
		t.Errorf("the bound has %d bytes to spare; want only the last comma of each object", slack)
	}
}
