package worker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/goccy/go-json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parley/parley/messages"
)

// Outcome is how a turn ended.
type Outcome string

// The outcomes of a turn. One whose lock lapsed, or whose commit was refused, has failed.
const (
	Committed Outcome = "committed"
	Failed    Outcome = "failed"
)

// PastTurn is a turn as the journal tells it: a line of the case file that parley export writes.
type PastTurn struct {
	Position uint64  `json:"position"`
	Outcome  Outcome `json:"outcome"`
	// Failure is the reason of a failed turn.
	Failure string `json:"failure,omitzero"`
	// Refused is a checksum of the operations, if the handler succeeded and the broker refused them.
	Refused uint32 `json:"refused,omitzero"`
	Recording
	// Timers names those of the group that had yet to fire.
	Timers []string `json:"timers,omitzero"`
	// StateExpiresAt is set if the group's state had a TTL.
	StateExpiresAt time.Time `json:"state_expires_at,omitzero"`
	// OpsKept tells how many of a committed turn's operations Ops has.
	OpsKept OpsKept  `json:"ops_kept,omitzero"`
	Ops     []PastOp `json:"ops,omitzero"`
}

// OpsKept is how complete the operations of a [PastTurn] are. The zero value is for a case that is
// written by hand, or by the first release, and may leave out those that changed nothing.
type OpsKept string

// What the journal has of a turn's operations.
const (
	// AllOps are as the handler gave them.
	AllOps OpsKept = "all"
	// NoOps is for a turn that was committed before the journal kept operations.
	NoOps OpsKept = "none"
)

// PastOp is an operation of a [PastTurn].
type PastOp struct {
	messages.Op
	// Defaults names the fields that the handler may as well leave out.
	Defaults []string `json:"defaults,omitzero"`
	// Unknown names the fields that are masked or were stored nowhere. They are not compared.
	Unknown []string `json:"unknown,omitzero"`
}

// Fields that [PastOp.Defaults] and [PastOp.Unknown] may name. So may any other of an operation.
const (
	FieldType     = "type"
	FieldContract = "contract"
	FieldLifetime = "lifetime"

	// FieldBody stands for the body in any of its forms.
	FieldBody    = "body"
	FieldValue   = "value"
	FieldSecret  = "secret"
	FieldError   = "error"
	FieldDiscard = "discard"
)

// ReadCase returns the turns of a case file. See [DecodeCase].
func ReadCase(path string) ([]PastTurn, error) {
	file, err := os.Open(path) //nolint:gosec // The user chooses the path.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	return DecodeCase(path, file)
}

// DecodeCase reads one JSON object for each turn, on a line or spread over several, in UTF-8 or
// UTF-16. It refuses a case with no turn. The name is for its errors.
func DecodeCase(name string, source io.Reader) ([]PastTurn, error) {
	text, err := io.ReadAll(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	// Files that were joined have a mark at the start of each.
	text = bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n"))
	at := func(offset int64, problem error) error {
		return fmt.Errorf("%s:%d: %w", name, 1+bytes.Count(text[:offset], []byte("\n")), problem)
	}
	var turns []PastTurn
	for decoder := messages.NewDecoder(text); ; {
		value, err := decoder.ReadValue()
		syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
		switch {
		case malformed:
			return nil, at(syntax.ByteOffset, fmt.Errorf("not valid JSON: %w", syntax.Err))
		case err != nil && len(turns) == 0:
			return nil, fmt.Errorf("%s has no turn; parley export writes them", name)
		case err != nil:
			return turns, nil //nolint:nilerr // Text in memory has no other error than its end.
		}
		var turn PastTurn
		if refusal := turn.decode(value); refusal != nil {
			return nil, at(decoder.InputOffset()-int64(len(value)), errors.New(refusal.Message))
		}
		turns = append(turns, turn)
	}
}

func (t *PastTurn) decode(value []byte) *messages.Error {
	switch refusal := messages.DecodeRequest(value, t); {
	case refusal != nil:
		return refusal
	case t.Outcome != Committed && t.Outcome != Failed:
		return messages.UnknownChoice("outcome", t.Outcome, Committed, Failed)
	case len(t.Delivery.Messages) == 0:
		return messages.BadRequest.Errorf(`the turn's "delivery" has no message`)
	}
	for _, op := range t.Ops {
		for _, field := range slices.Concat(op.Defaults, op.Unknown) {
			if refusal := messages.CheckChoice("field", field, messages.OpFields()...); refusal != nil {
				return refusal
			}
		}
	}
	return messages.CheckChoice("ops_kept", t.OpsKept, AllOps, NoOps)
}

func (op *PastOp) lacks(field string) bool { return slices.Contains(op.Unknown, field) }
