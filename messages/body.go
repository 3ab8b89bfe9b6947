package messages

import "strings"

// Body is the content of a message, in at most one of three forms. It arrives in the form in
// which it was sent, or as JSON if its type is validated as that.
type Body struct {
	JSON   JSON    `json:"body,omitzero"`
	Text   *string `json:"body_text,omitzero"`
	Binary []byte  `json:"body_base64,omitzero"`
}

// Bytes returns the content, whatever its form.
func (b *Body) Bytes() []byte {
	switch {
	case b.JSON != nil:
		return b.JSON
	case b.Text != nil:
		return []byte(*b.Text)
	default:
		return b.Binary
	}
}

// Validate refuses a body in two forms, or one that a receive could not return.
func (b *Body) Validate(limits Limits) *Error {
	switch {
	case b.JSON != nil && (b.Text != nil || b.Binary != nil), b.Text != nil && b.Binary != nil:
		return BadRequest.Errorf("give only one of body, body_text and body_base64")
	case b.Text == nil && b.JSON == nil:
		return checkSize("body_base64", len(b.Binary), limits)
	case b.Text == nil:
		return checkValue("body", b.JSON, limits)
	case len(*b.Text) <= limits.BodyBytes() && QuotedSize(*b.Text) > limits.RequestBytes():
		const text = "body_text takes over %d bytes once it is escaped; send it as body_base64"
		return TooLarge.Errorf(text, limits.RequestBytes())
	default:
		return checkSize("body_text", len(*b.Text), limits)
	}
}

func checkValue(what string, value JSON, limits Limits) *Error {
	if refusal := checkSize(what, len(value), limits); refusal != nil {
		return refusal
	}
	return checkDepth(what, value)
}

func checkSize(what string, size int, limits Limits) *Error {
	if size > limits.BodyBytes() {
		const text = "%s is %d bytes long; the limit is %d, a quarter of max_payload"
		return TooLarge.Errorf(text, what, size, limits.BodyBytes())
	}
	return nil
}

// Headers travel with a message.
type Headers map[string]string

// Size returns the most bytes that the headers take as JSON.
func (h Headers) Size() int {
	size := 0
	for name, value := range h {
		size += QuotedSize(name) + QuotedSize(value) + len(":,")
	}
	return size
}

// Validate refuses headers that are too large.
func (h Headers) Validate() *Error {
	if size := h.Size(); size > MaxHeaderBytes {
		return TooLarge.Errorf("headers take %d bytes; the limit is %d", size, MaxHeaderBytes)
	}
	return nil
}

// CheckNATSHeader refuses a header that would not reach a NATS subscriber as it is, or that NATS
// would take as an instruction.
func CheckNATSHeader(name, value string) *Error {
	switch lower := strings.ToLower(name); {
	case strings.HasPrefix(lower, "nats-"):
		return BadRequest.Errorf("header %s is NATS's own, and cannot be set", Quote(name))
	case name == "" || strings.ContainsFunc(name, isBarredFromHeaderNames):
		return BadRequest.Errorf("header name %s must be ASCII letters, digits and such signs as - and _", Quote(name))
	case strings.ContainsAny(value, "\r\n\x00") || value != strings.Trim(value, " \t"):
		const text = "the value of header %s cannot hold a line break, or start or end with a space"
		return BadRequest.Errorf(text, Quote(name))
	}
	return nil
}

func isBarredFromHeaderNames(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}
