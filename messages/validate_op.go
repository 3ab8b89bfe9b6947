package messages

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
)

// opFields lists the fields of an Op in the order of the bits of [Op.present].
var opFields = [...]string{
	"handle", "handles", "group", "to", "to_group", "contract", "lifetime", "label", "related", "strict",
	"type", "body", "body_text", "body_base64", "headers", "delay", "error", "discard", "cleanup",
	"name", "after", "cancel", "command", "key", "value", "ttl", "global", "throw", "if_version", "min", "max",
	"secret", "subject", "if_value", "at", "best_effort", "from", "before",
}

func (o *Op) present() uint64 {
	var mask uint64
	for bit, set := range [len(opFields)]bool{
		o.Handle != "", o.Handles != nil, o.Group != "", o.To != "", o.ToGroup != "", o.Contract != "",
		o.Lifetime != nil, o.Label != "", o.Related != "", o.Strict,
		o.Type != "", o.JSON != nil, o.Text != nil, o.Binary != nil, o.Headers != nil, o.Delay != 0,
		o.Error != nil, o.Discard, o.Cleanup,
		o.Name != "", o.After != nil, o.Cancel, o.Command != "", o.Key != "", o.Value != nil, o.TTL != 0,
		o.Global, o.Throw != nil, o.IfVersion != nil, o.Min != nil, o.Max != nil, o.Secret,
		o.Subject != "", o.IfValue != nil, o.At != nil, o.BestEffort,
		o.From != 0, o.Before != nil,
	} {
		if set {
			mask |= 1 << bit
		}
	}
	return mask
}

// OpFields returns the names that the fields of an [Op] have on the wire.
func OpFields() []string { return slices.Clone(opFields[:]) }

// HasFields reports whether anything is set beside the kind.
func (o *Op) HasFields() bool { return o.present() != 0 }

func fields(names ...string) (mask uint64) {
	for _, name := range names {
		mask |= 1 << slices.Index(opFields[:], name)
	}
	return mask
}

type opRule struct {
	allowed uint64
	check   func(*Op, Limits) *Error
}

var contentFields = fields("body", "body_text", "body_base64", "headers")

var opRules = map[OpKind]opRule{
	OpBegin: {
		fields("to", "contract", "lifetime", "handle", "label", "group", "related", "to_group", "strict"),
		checkBegin,
	},
	OpSend:     {fields("handle", "handles", "type", "best_effort") | contentFields, checkSend},
	OpEnd:      {fields("handle", "error", "discard", "cleanup", "headers"), checkEnd},
	OpPost:     {fields("to", "contract", "type", "to_group", "delay", "at") | contentFields, checkPost},
	OpTimer:    {fields("handle", "name", "group", "after", "at", "cancel", "headers"), checkTimer},
	OpMove:     {fields("handle", "group"), func(*Op, Limits) *Error { return nil }},
	OpSetState: {fields("value", "group", "ttl", "if_version"), checkSetState},
	OpPublish:  {fields("subject") | contentFields, checkPublish},
	OpState: {
		fields("command", "key", "value", "ttl", "global", "throw", "if_version", "if_value", "min", "max", "secret"),
		func(o *Op, limits Limits) *Error { return o.StateCommand.Validate(limits) },
	},
	OpAppend:      {fields("value", "group"), checkAppend},
	OpDropRecords: {fields("from", "before", "group"), checkDropRecords},
}

// Validate refuses an operation that is wrong whatever the broker holds.
func (o *Op) Validate(limits Limits) *Error {
	rule, known := opRules[o.Kind]
	if !known {
		return UnknownChoice("op", o.Kind, slices.Sorted(maps.Keys(opRules))...)
	}
	if extra := o.present() &^ rule.allowed; extra != 0 {
		return BadRequest.Errorf("unknown field %q for op %q", opFields[bits.TrailingZeros64(extra)], o.Kind)
	}
	return cmp.Or(CheckID("handle", o.Handle), CheckID("group", o.Group), rule.check(o, limits))
}

func checkBegin(o *Op, _ Limits) *Error {
	switch {
	case o.Group != "" && o.Related != "":
		return BadRequest.Errorf("give only one of group and related")
	case o.Lifetime != nil && *o.Lifetime <= 0:
		return BadRequest.Errorf(`lifetime must be above 0s; "never" means that it does not run out`)
	}
	return cmp.Or(checkTarget(o), CheckChosenID("handle", o.Handle),
		CheckID("label", o.Label), CheckID("related", o.Related))
}

func checkTarget(o *Op) *Error {
	return cmp.Or(CheckServiceName("to", o.To), optionalName("contract", o.Contract),
		CheckChosenID("to_group", o.ToGroup))
}

func checkSend(o *Op, limits Limits) *Error {
	if o.Handles != nil && (o.Handle != "" || len(o.Handles) == 0) {
		return BadRequest.Errorf("give either handle, or handles with at least one")
	}
	for _, handle := range o.Handles {
		if refusal := required("a handle", handle); refusal != nil {
			return refusal
		}
	}
	return checkContent(o, limits)
}

func checkPost(o *Op, limits Limits) *Error {
	if o.At != nil && o.Delay != 0 {
		return BadRequest.Errorf("give only one of delay and at")
	}
	return cmp.Or(checkTarget(o), checkDelay("delay", &o.Delay), checkContent(o, limits))
}

// checkDelay lets one below zero pass, since a delay is often a moment less the present time.
func checkDelay(field string, delay *Duration) *Error {
	if delay == nil || *delay < 0 {
		return nil
	}
	return atMost(field, delay, MaxDuration)
}

func checkPublish(o *Op, limits Limits) *Error {
	if refusal := required("subject", o.Subject); refusal != nil {
		return refusal
	}
	if !IsLiteralSubject(o.Subject) {
		const text = "subject %s cannot be published to: leave out spaces, wildcards and dots with nothing between"
		return BadRequest.Errorf(text, Quote(o.Subject))
	}
	for _, name := range slices.Sorted(maps.Keys(o.Headers)) {
		if refusal := CheckNATSHeader(name, o.Headers[name]); refusal != nil {
			return refusal
		}
	}
	return checkContent(o, limits)
}

func checkContent(o *Op, limits Limits) *Error {
	return cmp.Or(optionalName("type", o.Type), o.Body.Validate(limits), o.Headers.Validate())
}

func checkEnd(o *Op, limits Limits) *Error {
	switch {
	case o.Error == nil:
		return checkTraceHeaders(o)
	case o.Cleanup:
		return BadRequest.Errorf("cleanup tells nobody, so it takes no error")
	case o.Error.Code <= 0:
		return BadRequest.Errorf("error code must be above 0; the others are the broker's")
	default:
		return cmp.Or(checkSize("description", QuotedSize(o.Error.Description), limits), checkTraceHeaders(o))
	}
}

func checkTimer(o *Op, _ Limits) *Error {
	switch {
	case o.Cancel == (o.After != nil || o.At != nil), o.After != nil && o.At != nil:
		return BadRequest.Errorf("a timer takes one of after, at and cancel")
	case o.Name != "" && o.Handle != "", o.Name == "" && o.Group != "":
		return BadRequest.Errorf("a timer takes either handle, or name and group")
	}
	return cmp.Or(CheckID("name", o.Name), checkDelay("after", o.After), checkTraceHeaders(o))
}

func checkSetState(o *Op, limits Limits) *Error {
	if o.Value == nil {
		return BadRequest.Errorf("value is missing; null clears the state")
	}
	if o.TTL < 0 || o.TTL > MaxDuration && o.TTL != Never {
		return BadRequest.Errorf("ttl is %s; it must be above 0s and at most %s, or never", o.TTL, MaxDuration)
	}
	return checkValue("value", o.Value, limits)
}

func optionalName(what, name string) *Error {
	if name == "" {
		return nil
	}
	return CheckName(what, name)
}
