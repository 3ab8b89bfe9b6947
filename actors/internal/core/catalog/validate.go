package catalog

import (
	"bytes"
	"errors"

	"github.com/parley/parley/actors/internal/core/pattern"
	"github.com/parley/parley/messages"
)

type validator struct {
	messages.MessageType
	// keepsRE2 is set for a schema with patterns that was stored when they were read as RE2.
	keepsRE2 bool
	copies   *schemaCopies
}

func newValidator(t messages.MessageType, keepsRE2 bool) *validator {
	readPattern := pattern.Compile
	if keepsRE2 {
		readPattern = pattern.CompileRE2
	}
	return &validator{MessageType: t, keepsRE2: keepsRE2, copies: newSchemaCopies(t.Schema, readPattern)}
}

// implements reports whether v is the validator of such a type.
func (v *validator) implements(t messages.MessageType) bool {
	return v != nil && v.Validation == t.Validation && bytes.Equal(v.Schema, t.Schema)
}

// CheckBody refuses a body that its type does not allow. An undeclared type allows any.
func (c *Catalog) CheckBody(messageType string, body *messages.Body) *messages.Error {
	return c.checkBody(messageType, body, nil)
}

// checkBody gives a body without a budget one of its own.
func (c *Catalog) checkBody(messageType string, body *messages.Body, steps *commitBudget) *messages.Error {
	v := c.validators[messageType]
	if v == nil {
		return nil
	}
	if steps == nil {
		steps = &commitBudget{request: &Budget{}}
	}
	if err := v.check(body, steps); errors.Is(err, errBatchSpent) {
		return messages.Busy.Errorf("%v", err)
	} else if err != nil {
		return messages.InvalidBody.Errorf("the body is not valid for type %s: %v", messages.Quote(messageType), err)
	}
	return nil
}

func (v *validator) check(body *messages.Body, steps *commitBudget) error {
	switch v.Validation {
	case messages.ValidateEmpty:
		if len(body.Bytes()) > 0 {
			return errors.New("it must be empty")
		}
	case messages.ValidateXML:
		return checkXML(body)
	case messages.ValidateJSON:
		return checkJSON(body)
	case messages.ValidateJSONSchema:
		if err := checkJSON(body); err != nil {
			return err
		}
		return v.copies.check(messages.TrimJSON(body.Bytes()), steps)
	case messages.ValidateNone:
	}
	return nil
}

func checkJSON(body *messages.Body) error {
	switch {
	case body.JSON != nil:
		return nil
	case len(body.Bytes()) == 0:
		return errors.New("it must be JSON, and is empty")
	}
	if refusal := messages.CheckJSON(messages.TrimJSON(body.Bytes())); refusal != nil {
		return errors.New(refusal.Message)
	}
	return nil
}
