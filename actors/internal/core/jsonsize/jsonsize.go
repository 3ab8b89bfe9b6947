// Package jsonsize bounds what the parts of a reply take as JSON, so that the broker can stop filling a reply
// before it outgrows max_payload.
//
// Where speed matters, a bound is a fixed part, read from the wire type at start, plus the texts of the value. A new
// field adds to the fixed part by itself. If it holds text, the tests fail until that is counted here.
// Everything else is encoded and measured, by [Measure].
package jsonsize

import (
	"math"
	"strconv"
	"strings"

	"github.com/parley/parley/messages"
)

var (
	numberBytes = len(strconv.FormatUint(math.MaxUint64, 10))
	// A token is two numbers and a dot. It is not known yet when its delivery is sized.
	tokenBytes = numberBytes + len(".") + numberBytes
	// The longest cursor is a number, a slash, and a name of which every byte needs an escape.
	cursorBytes = numberBytes + len("/") + text(strings.Repeat("\x00", messages.MaxIDBytes))

	deliveryBytes   = max(fixedBytes[messages.Delivery]()+tokenBytes, fixedBytes[messages.PeekedGroup]())
	messageBytes    = fixedBytes[messages.Message]()
	endpointBytes   = fixedBytes[messages.Endpoint]()
	recordBytes     = fixedBytes[messages.Record]()
	keyBytes        = fixedBytes[messages.Key]()
	groupStateBytes = max(fixedBytes[messages.NamedGroupState](), fixedBytes[messages.FoundGroup]())

	// A commit may have thousands of results, so each is charged only for the kind that it is.
	resultBytes      = fixedBytes[messages.Result]("Seq", "Delivered", "StateResult")
	sendResultBytes  = fixedBytes[messages.Result]("StateResult") - resultBytes
	stateResultBytes = fixedBytes[messages.StateResult]()
	dialogErrorBytes = len(`"dialog_error":`) + fixedBytes[messages.DialogError]()

	pageBytes = cursorBytes + max(
		fixedBytes[messages.DeadLetters](), fixedBytes[messages.Dialogs](), fixedBytes[messages.Groups](),
		fixedBytes[messages.GroupStates](), fixedBytes[messages.Keys](), fixedBytes[messages.Peeked](),
		fixedBytes[messages.Records](), fixedBytes[messages.Schedules](),
		fixedBytes[messages.Status]("Resources", "Clock"))
)

// text returns what a string takes between its quotes. Ids and keywords need no escapes, so len does for those.
func text(s string) int { return messages.QuotedSize(s) - len(`""`) }

// Measure returns what a value takes as an item of a list, by encoding it. It is for operators' listings.
func Measure[T any](item *T) int {
	// What cannot be encoded fails again with its reply, and is reported there.
	encoded, _ := messages.Encode(item)
	return len(encoded) + len(",")
}

// Page bounds a page of any listing with its cursor, but without its items and brokers.
func Page() int { return pageBytes }

// Delivery bounds a delivery, or a peeked group, without its messages, endpoints and records.
func Delivery(group string, stateBytes int) int { return deliveryBytes + text(group) + stateBytes }

// Message bounds a message whose body takes bodyBytes as JSON.
func Message(m *messages.Message, bodyBytes int) int {
	return messageBytes + bodyBytes + m.Headers.Size() + len(m.ID) + len(m.Dialog) + text(m.Handle) + text(m.Type) +
		text(m.Contract) + text(m.From) + text(m.LastFailure) + text(m.Label) + text(m.Subject) + text(m.Name)
}

// Endpoint bounds an endpoint of a delivery.
func Endpoint(e *messages.Endpoint) int {
	return endpointBytes + len(e.Dialog) + len(e.Role) + len(e.Status) +
		text(e.Handle) + text(e.Label) + text(e.Peer) + text(e.Contract)
}

// Record bounds a record whose value takes valueBytes.
func Record(valueBytes int) int { return recordBytes + valueBytes }

// Key bounds a key of a listing, with its value.
func Key(k *messages.Key) int { return keyBytes + text(k.Key) + text(k.Broker) + len(k.Value) }

// GroupState bounds what a read shows of a group, with or without its name.
func GroupState(name string, s *messages.GroupState) int {
	return groupStateBytes + text(name) + len(s.Status) + len(s.State)
}

// Results bounds the results of a commit, or that of a shared-state request.
func Results(results []messages.Result) (size int) {
	for i := range results {
		result := &results[i]
		size += resultBytes + len(result.Dialog) + text(result.Handle) + text(result.Group) + Results(result.Sends)
		if result.Seq != nil || result.Delivered != nil {
			size += sendResultBytes
		}
		if state := result.StateResult; state != nil {
			size += stateResultBytes + len(state.Value) + len(state.Reason) + text(state.Message)
		}
	}
	return size
}

// Refusal bounds what a refusal takes beyond the [messages.BatchReplyBytes] that every reply is given.
func Refusal(e *messages.Error) int {
	size := text(e.Message) + text(e.Path) + text(e.Broker) + Brokers(e.Brokers)
	if e.DialogError != nil {
		size += dialogErrorBytes + text(e.DialogError.Description)
	}
	return size
}

// Brokers bounds the names in a list of brokers.
func Brokers(names []string) (size int) {
	for _, name := range names {
		size += messages.QuotedSize(name) + len(",")
	}
	return size
}
