package durable

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/parley/parley/messages"
)

// encode parks the run if the value has no JSON that can be recorded. Left to the broker, that would refuse the
// commit at each attempt, and the step in it would run each time.
func (r *Run) encode(what, name string, value any) messages.JSON {
	encoded, err := json.Marshal(value)
	if err != nil {
		err = messages.Private(err)
	} else {
		err = r.turn.checkValue(encoded)
	}
	if err != nil && name != "" {
		what += " " + messages.Quote(name)
	}
	if err != nil {
		r.park(fmt.Errorf("encode %s: %w", what, err))
	}
	return encoded
}

// checkValue tells why a value cannot go into a record, if it cannot.
func (t *turn) checkValue(value messages.JSON) error {
	if len(value) == 0 || t.tx == nil {
		return nil
	}
	if limit := t.tx.Limits().RunValueBytes(); len(value) > limit {
		return fmt.Errorf("it is %d bytes long; the limit is %d, an eighth of max_payload", len(value), limit)
	}
	// The record around it adds a level of nesting.
	if refusal := messages.CheckJSON(slices.Concat([]byte("["), value, []byte("]"))); refusal != nil {
		return refusal
	}
	return nil
}

// omitNull returns nothing for null, which decodes as nothing does.
func omitNull(value messages.JSON) messages.JSON {
	if string(value) == "null" {
		return nil
	}
	return value
}

func decode[T any](encoded messages.JSON) (value T, err error) {
	if len(encoded) > 0 {
		err = json.Unmarshal(encoded, &value)
	}
	return value, err
}

// valueOf returns a step's recorded value. The code gets that even in the turn that made it, so that it sees
// the same each time.
func valueOf[T any](r *Run, s *step) T {
	value, err := decode[T](s.value)
	if err != nil {
		conflict := &ConflictError{
			Step: s.id.name, Occurrence: s.id.occurrence,
			Recorded: "a value of another type", Asked: fmt.Sprintf("the type %T", value),
		}
		r.abort(fmt.Errorf("%w: %w", conflict, messages.Private(err)))
	}
	return value
}
