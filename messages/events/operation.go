package events

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/parley/parley/messages"
)

// StartOperations marks a cause as one that has all of its commit's operations, which may be none.
func (c *Cause) StartOperations(count int) {
	const usualBytes = 48
	c.Operations = make([]byte, 0, count*usualBytes)
}

// AddOperation notes an operation that has just run, if the entry's cause keeps them. The entry had
// eventsBefore events until then.
//
// The operation refers to the body or value that its events hold. What the commit did not store, such
// as the secret of a TryAdd that failed, does not reach the journal this way either.
func (e *Entry) AddOperation(op *messages.Op, eventsBefore int) {
	if e.Cause.Operations == nil {
		return
	}
	rest := *op
	stored := Operation{
		Kind: string(take(&rest.Kind)), Handle: take(&rest.Handle), Type: take(&rest.Type),
		Headers: take(&rest.Headers), To: take(&rest.To), ToGroup: take(&rest.ToGroup),
		Command: string(take(&rest.Command)), Key: take(&rest.Key), Ttl: int64(take(&rest.TTL)),
		IfVersion: take(&rest.IfVersion), Global: take(&rest.Global),
		Name: take(&rest.Name), After: (*int64)(take(&rest.After)),
	}
	hadEffect := len(e.Events) > eventsBefore
	body := take(&rest.Body)
	if body.Text != nil {
		stored.Form = int32(BodyForm_BODY_TEXT)
		stored.Body, stored.BodyOmitted = share(e, *body.Text, hadEffect)
	} else {
		form, content := StoredBody(&body)
		stored.Form = int32(form)
		stored.Body, stored.BodyOmitted = share(e, content, hadEffect)
	}
	// Of the commands, only Increment stores something other than the value that it was given.
	valueCounts := hadEffect && (op.Command == "" || op.Command == messages.Increment)
	stored.Value, stored.ValueOmitted = share(e, []byte(take(&rest.Value)), valueCounts)
	// It may be secret, and the cause's reads name the version that had it.
	rest.IfValue = nil
	if rest.HasFields() {
		stored.Rest = encodeRest(rest)
	}
	e.Cause.Operations = stored.appendTo(e.Cause.Operations)
}

// take returns a field and clears it.
func take[Field any](field *Field) Field {
	value := *field
	*field = *new(Field)
	return value
}

// share returns the index of content that an operation's events have just added to the entry.
// Other content is added if it counts, and else omitted.
func share[Content string | []byte](e *Entry, content Content, counts bool) (index uint32, omitted bool) {
	// The errors of dialogs that the operation has failed may come after its own body.
	const searched = 4
	if len(content) == 0 {
		return 0, false
	}
	for i := len(e.Bodies); i > max(0, len(e.Bodies)-searched); i-- {
		if string(e.Bodies[i-1]) == string(content) {
			return uint32(i), false
		}
	}
	if !counts {
		return 0, true
	}
	e.Bodies = append(e.Bodies, []byte(content))
	return uint32(len(e.Bodies)), false
}

func encodeRest(rest messages.Op) []byte {
	encoded, err := messages.EncodeSorted(rest)
	if err != nil {
		panic(err) // It has been decoded from JSON.
	}
	return bytes.Replace(encoded, []byte(`"op":"",`), nil, 1)
}

// appendTo adds the operation to encoded [Operations].
func (o *Operation) appendTo(encoded []byte) []byte {
	const listTag = 1<<3 | 2
	size := o.SizeVT()
	encoded = binary.AppendUvarint(append(encoded, listTag), uint64(size))
	encoded = slices.Grow(encoded, size)[:len(encoded)+size]
	_, _ = o.MarshalToSizedBufferVT(encoded) // It fills the end, and nothing in it can fail.
	return encoded
}

// Operations returns those of a turn. It reports false if the entry does not have them: formats 1
// and 2 have none, nor has an entry that they would have made too large.
func (e *Entry) Operations() (_ []*Operation, kept bool, _ error) {
	var stored Operations
	encoded := e.Cause.GetOperations()
	if err := stored.UnmarshalVT(encoded); err != nil {
		return nil, false, fmt.Errorf("decode the operations: %w", err)
	}
	return stored.List, encoded != nil, nil
}

// Op returns one of an entry's operations as it was given, less any content that was omitted.
func (o *Operation) Op(entry *Entry) (messages.Op, error) {
	var op messages.Op
	if err := messages.Decode([]byte(cmp.Or(string(o.Rest), "{}")), &op); err != nil {
		return op, fmt.Errorf("decode an operation: %w", err)
	}
	op.Kind = messages.OpKind(o.Kind)
	op.Handle = o.Handle
	op.Type = o.Type
	op.Headers = o.Headers
	op.To = o.To
	op.ToGroup = o.ToGroup
	op.Command = messages.Command(o.Command)
	op.Key = o.Key
	op.TTL = messages.Duration(o.Ttl)
	op.IfVersion = o.IfVersion
	op.Global = o.Global
	op.Value = entry.Body(o.Value)
	op.Name = o.Name
	op.After = (*messages.Duration)(o.After)
	if !o.BodyOmitted {
		op.Body = BodyForm(o.Form).Body(entry.Body(o.Body))
	}
	return op, nil
}
