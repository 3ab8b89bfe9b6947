package worker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/goccy/go-json/jsontext"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

// effect is an operation, spelled so that two which differ only in spelling are equal.
type effect struct {
	PastOp
	// source is the operation as it was given.
	source messages.Op
	// masked tells that its value must not be shown.
	masked bool
	// fields is filled in when it is first compared.
	fields fields
}

// speller respells the operations of one commit. It knows nothing of what the broker does with
// them, so an operation that it has no case for is compared as it is.
type speller struct {
	turn    *PastTurn
	effects []effect
	// begun gives the lasting name of each handle ~opN, and namesakes counts the dialogs that share one.
	begun     map[string]string
	namesakes map[string]int
	// own is the state of the turn's group.
	own messages.JSON
	// ownExpires tells that it has a TTL.
	ownExpires bool
	keys       map[keyID]Read
}

// respell returns the effects of operations, or the error of a command that throws.
func respell(turn *PastTurn, ops []PastOp) ([]effect, error) {
	s := speller{turn: turn, begun: map[string]string{}, namesakes: map[string]int{}, keys: map[keyID]Read{}}
	s.own = messages.JSON(cmp.Or(string(canonical(turn.Delivery.State)), "null"))
	s.ownExpires = !turn.StateExpiresAt.IsZero()
	for _, read := range turn.Reads {
		s.keys[keyID{read.Key, read.Global}] = read
	}
	for i, op := range ops {
		if err := s.take(i, effect{PastOp: op, source: op.Op}); err != nil {
			return nil, fmt.Errorf("op %d: %w", i, err)
		}
	}
	return s.effects, nil
}

func (s *speller) take(index int, e effect) error {
	e.Handle, e.Related = s.name(e.Handle), s.name(e.Related)
	if e.Kind == messages.OpAppend {
		e.Value = withoutDuration(e.Value)
	}
	e.JSON, e.Value = canonical(e.JSON), canonical(e.Value)
	e.Strict = false
	e.IfValue = nil // The journal does not keep it.
	if e.Group == s.turn.Delivery.Group {
		e.Group = ""
	}
	if e.At != nil {
		e.At = new(e.At.UTC())
	}
	if e.Kind == messages.OpSetState && e.TTL == messages.Never {
		e.TTL = 0
	}
	e.Headers = e.Headers.WithoutTrace()
	switch {
	case e.Kind == messages.OpState:
		return s.state(e)
	case e.Kind == messages.OpSetState && e.Group == "":
		// Writing the state that is there does nothing, unless it sets or ends a TTL.
		if !e.lacks(FieldValue) && (!slices.Equal(s.own, e.Value) || s.ownExpires || e.TTL != 0) {
			s.own = e.Value
			s.ownExpires = e.TTL != 0
			s.effects = append(s.effects, e)
		}
	case e.Handles != nil:
		for _, handle := range e.source.Handles {
			single := e
			single.Handle = s.name(handle)
			single.Handles = nil
			single.source.Handle = handle
			single.source.Handles = nil
			s.effects = append(s.effects, single)
		}
	default:
		if e.Kind == messages.OpBegin {
			s.begun[messages.BegunBy(index)] = s.nameDialog(&e.Op)
		}
		s.effects = append(s.effects, e)
	}
	return nil
}

// withoutDuration leaves out how long a durable function's step took, which differs at each run.
func withoutDuration(value messages.JSON) messages.JSON {
	record, isRuns := runs.ParseRecord(value)
	if !isRuns || record.Took == 0 {
		return value
	}
	record.Took = 0
	encoded, _ := messages.EncodeSorted(record) // It has just been decoded.
	return encoded
}

func (s *speller) name(handle string) string { return cmp.Or(s.begun[handle], handle) }

// nameDialog names a new dialog by what it is for, so that an operation more or less before it
// changes nothing.
func (s *speller) nameDialog(begin *messages.Op) string {
	if begin.Handle != "" {
		return begin.Handle
	}
	purpose := fmt.Sprintf("~%q %q", begin.To, begin.Label)
	s.namesakes[purpose]++
	return fmt.Sprint(purpose, s.namesakes[purpose])
}

// state turns a command into the write that it comes to, by the rule that the broker uses too.
func (s *speller) state(e effect) error {
	id := keyID{e.Key, e.Global}
	command := e.StateCommand
	key, known := s.keys[id]
	e.masked = key.Masked || command.Secret || e.lacks(FieldValue)
	if !known && command.Command != messages.AddOrUpdate {
		// The turn did not touch this key, so whatever may change it is new.
		if command.Command.Writes() {
			s.effects = append(s.effects, e)
		}
		return nil
	}
	if key.Masked && key.Value == nil {
		// It is there, but no bound can be checked on it.
		key.Value = messages.JSON("0")
		command.Min, command.Max = nil, nil
	}
	if e.lacks(FieldValue) {
		command.Value = messages.JSON("0")
	}
	found := messages.Stored{Value: key.Value, ExpiresAt: key.ExpiresAt}
	result := command.Evaluate(found, s.turn.Time, anyTTL)
	if refusal := command.Thrown(new(result.Result(found, key.Version)), command.Command.Writes()); refusal != nil {
		return refusal
	}
	if !result.Changed {
		return nil
	}
	after := messages.StateCommand{Command: messages.TryRemove, Key: e.Key, Global: e.Global}
	if result.After.Value != nil {
		after.Command = messages.AddOrUpdate
		after.Value = canonical(result.After.Value)
		after.TTL = command.TTL
		after.Secret = command.Secret || key.Masked
	}
	e.StateCommand = after
	s.keys[id] = Read{Value: result.After.Value, ExpiresAt: result.After.ExpiresAt, Masked: after.Secret}
	s.effects = append(s.effects, e)
	return nil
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
