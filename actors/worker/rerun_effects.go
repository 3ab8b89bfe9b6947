package worker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/goccy/go-json/jsontext"

	"github.com/parley/parley/messages"
)

// effect is what an operation does, spelled so that two which do the same are equal.
type effect struct {
	PastOp
	// source is the operation as it was given.
	source messages.Op
	// optional tells that it may have done nothing, and so left nothing in the journal.
	optional bool
	// masked tells that its value must not be shown.
	masked bool
}

// foresight follows a commit's operations as far as a past turn tells what they would do.
type foresight struct {
	turn    *PastTurn
	effects []effect
	// begun gives the lasting name of each handle ~opN, and namesakes counts the dialogs that share one.
	begun     map[string]string
	namesakes map[string]int
	// groups has the group of each known dialog that has not ended, and is empty for the turn's own.
	groups       map[string]string
	posts, ended map[string]bool
	// broken gives the dialog of each handle that has had an error. The dead letter of a send on one
	// does not tell which side sent it, and a group may have both.
	broken map[string]string
	timers map[groupTimer]bool
	states map[string]string
	keys   map[keyID]Read
}

type groupTimer struct {
	timerID
	group string
}

// foresee returns the effects of operations, or the reason for which the broker would refuse them.
func foresee(turn *PastTurn, ops []PastOp) ([]effect, error) {
	f := foresight{
		turn: turn, begun: map[string]string{}, namesakes: map[string]int{}, groups: map[string]string{}, posts: map[string]bool{}, ended: map[string]bool{},
		broken: map[string]string{},
		timers: map[groupTimer]bool{}, states: map[string]string{"": cmp.Or(string(canonical(turn.Delivery.State)), "null")}, keys: map[keyID]Read{},
	}
	for _, e := range turn.Delivery.Endpoints {
		f.groups[e.Handle], f.posts[e.Handle] = "", e.OneWay
		f.timers[groupTimer{timerID: timerID{handle: e.Handle}}] = !e.TimerAt.IsZero() && !e.OneWay
		if e.Status == messages.EndpointError {
			f.broken[e.Handle] = e.Dialog
		}
	}
	for _, name := range turn.Timers {
		f.timers[groupTimer{timerID: timerID{name: name}}] = true
	}
	for _, read := range turn.Reads {
		f.keys[keyID{read.Key, read.Global}] = read
	}
	for _, message := range turn.Delivery.Messages {
		if message.OneWay {
			f.posts[message.Handle] = true
			delete(f.groups, message.Handle)
		}
	}
	for i, op := range ops {
		if err := f.take(i, effect{PastOp: op, source: op.Op}); err != nil {
			return nil, fmt.Errorf("op %d: %w", i, err)
		}
	}
	f.excuseRetirement()
	return f.effects, nil
}

func (f *foresight) take(index int, e effect) error {
	e.Handle, e.JSON, e.Value, e.Strict = f.name(e.Handle), canonical(e.JSON), canonical(e.Value), false
	if len(e.Headers) == 0 {
		e.Headers = nil
	}
	if e.Group == f.turn.Delivery.Group {
		e.Group = ""
	}
	switch e.Kind {
	case messages.OpBegin:
		f.begin(index, &e)
	case messages.OpSend:
		f.send(e)
		return nil
	case messages.OpEnd:
		if delete(f.groups, e.Handle); f.ended[e.Handle] {
			return nil
		}
		f.ended[e.Handle] = true
	case messages.OpTimer:
		timer := groupTimer{timerID{e.Handle, e.Name}, e.Group}
		e.optional, f.timers[timer] = e.Cancel && !f.timers[timer], !e.Cancel
	case messages.OpMove:
		from, known := f.groups[e.Handle]
		if f.groups[e.Handle] = e.Group; known && from == e.Group {
			return nil
		}
		e.optional = !known && f.posts[e.Handle] && e.Group == ""
	case messages.OpSetState:
		before, known := f.states[e.Group]
		if f.states[e.Group] = string(e.Value); before == string(e.Value) {
			return nil
		}
		e.optional = !known && string(e.Value) == "null"
	case messages.OpState:
		return f.state(e)
	case messages.OpPublish:
		e.Type = ""
	case messages.OpPost:
	}
	f.effects = append(f.effects, e)
	return nil
}

func (f *foresight) name(handle string) string { return cmp.Or(f.begun[handle], handle) }

// begin names the dialog by what it is for, so that an operation more or less before it changes nothing.
func (f *foresight) begin(index int, e *effect) {
	if group, known := f.groups[f.name(e.Related)]; e.Related != "" && (known || f.posts[e.Related]) {
		e.Group, e.Related = group, ""
	}
	name := e.Handle
	if name == "" {
		purpose := fmt.Sprintf("~%q %q", e.To, e.Label)
		f.namesakes[purpose]++
		name = fmt.Sprint(purpose, f.namesakes[purpose])
	}
	// A handle that has been ended may be chosen again.
	delete(f.broken, name)
	f.begun[messages.BegunBy(index)], f.groups[name], f.ended[name] = name, e.Group, false
}

func (f *foresight) send(e effect) {
	handles := e.Handles
	if handles == nil {
		handles = []string{e.source.Handle}
	}
	for _, handle := range handles {
		// A reply to a post goes nowhere.
		if !f.posts[handle] {
			e.Handle, e.Handles, e.source.Handle, e.source.Handles = cmp.Or(f.broken[handle], f.name(handle)), nil, handle, nil
			f.effects = append(f.effects, e)
		}
	}
}

func (f *foresight) state(e effect) error {
	id, command := keyID{e.Key, e.Global}, e.StateCommand
	key, known := f.keys[id]
	e.masked = key.Masked || command.Secret || e.lacks(FieldValue)
	if !known && command.Command != messages.AddOrUpdate {
		// The turn did not touch this key, so whatever may change it is new.
		if command.Command.Writes() {
			f.effects = append(f.effects, e)
		}
		return nil
	}
	if key.Masked && key.Value == nil {
		// It is there, but no bound can be checked on it.
		key.Value, command.Min, command.Max = messages.JSON("0"), nil, nil
	}
	if e.lacks(FieldValue) {
		command.Value = messages.JSON("0")
	}
	found := messages.Stored{Value: key.Value, ExpiresAt: key.ExpiresAt}
	result := command.Evaluate(found, f.turn.Time, anyTTL)
	if refusal := command.Thrown(new(result.Result(found, key.Version)), command.Command.Writes()); refusal != nil {
		return refusal
	}
	if !result.Changed {
		return nil
	}
	after := messages.StateCommand{Command: messages.TryRemove, Key: e.Key, Global: e.Global}
	if result.After.Value != nil {
		after.Command, after.Value, after.TTL = messages.AddOrUpdate, canonical(result.After.Value), command.TTL
		after.Secret = command.Secret || key.Masked
	}
	e.StateCommand = after
	f.keys[id] = Read{Value: result.After.Value, ExpiresAt: result.After.ExpiresAt, Masked: after.Secret}
	f.effects = append(f.effects, e)
	return nil
}

// excuseRetirement allows for the broker, which clears the state of a generated group that it removes.
func (f *foresight) excuseRetirement() {
	inhabited := map[string]bool{}
	for _, group := range f.groups {
		inhabited[group] = true
	}
	for i := range f.effects {
		if e := &f.effects[i]; e.Kind == messages.OpSetState && string(e.Value) == "null" && !inhabited[e.Group] {
			e.optional = e.optional || messages.IsGenerated(cmp.Or(e.Group, f.turn.Delivery.Group))
		}
	}
}

// canonical takes out what is only spelling: spaces, escapes and the order of names. Numbers keep every digit.
func canonical(value messages.JSON) messages.JSON {
	if value == nil {
		return nil
	}
	formatted := slices.Clone(value)
	if formatted.Format(jsontext.ReorderRawObjects(true)) != nil {
		return value
	}
	return formatted
}
