package messages

import (
	"strconv"
	"strings"

	"github.com/goccy/go-json/jsontext"
)

// Pointer joins tokens into a JSON pointer, as used by [Error.Path].
func Pointer(tokens ...string) string {
	var pointer jsontext.Pointer
	for _, token := range tokens {
		pointer = pointer.AppendToken(token)
	}
	return string(pointer)
}

// Lookup is [GroupAt] without the reason why there is no name.
func Lookup(value JSON, pointer string) (text string, found bool) {
	text, refusal := GroupAt(value, pointer)
	return text, refusal == nil
}

// GroupAt returns the name of a group from the string or number at a JSON pointer in a valid
// value. Equal numbers give one name, however they are spelled: 7, 7.0 and 7e0 all give "7".
func GroupAt(value JSON, pointer string) (string, *Error) {
	item := itemAt(value, pointer)
	switch {
	case item.Kind() != '"' && item.Kind() != '0':
		return "", noGroupAt(pointer)
	case item.Kind() == '0':
		return plainNumber(string(item)), nil
	}
	name, err := jsontext.AppendUnquote(nil, item)
	if err != nil {
		return "", BadRequest.Errorf("the string at %s, which names the group, %v", pointer, errLoneSurrogate)
	}
	return string(name), nil
}

// ScalarAt returns the string, number or boolean at a JSON pointer in a valid value, or "" if there is
// none. Two give the same text only if they are equal, however they are spelled.
func ScalarAt(value JSON, pointer string) string {
	switch item := itemAt(value, pointer); item.Kind() {
	case 't', 'f':
		return string(item)
	case '0':
		return plainNumber(string(item))
	case '"':
		text, err := jsontext.AppendUnquote([]byte{'"'}, item)
		if err != nil {
			// A lone surrogate has no spelling but its escape.
			return `\` + string(item)
		}
		return string(text)
	default:
		return ""
	}
}

// CheckPointer refuses text that is not a JSON pointer to a part of a value.
func CheckPointer(field, pointer string) *Error {
	if pointer == "" || len(pointer) > MaxIDBytes || !jsontext.Pointer(pointer).IsValid() {
		return BadRequest.Errorf("%s must be a JSON pointer, such as /customer/id, not %s", field, Quote(pointer))
	}
	return nil
}

// itemAt returns nil if there is none.
func itemAt(value JSON, pointer string) jsontext.Value {
	decoder := NewDecoder(value)
	for step := range jsontext.Pointer(pointer).Tokens() {
		if !enter(decoder, step) {
			return nil
		}
	}
	item, _ := decoder.ReadValue()
	return item
}

func noGroupAt(pointer string) *Error {
	return BadRequest.Errorf("the message has no string or number at %s in a JSON body, which names its group", pointer)
}

// enter moves a decoder from an object or list to the item that one step of a pointer names.
func enter(decoder *jsontext.Decoder, step string) bool {
	opening, err := decoder.ReadToken()
	kind := opening.Kind()
	if kind != '{' && kind != '[' {
		return false
	}
	for index := 0; err == nil && decoder.PeekKind() != '}' && decoder.PeekKind() != ']'; index++ {
		name := jsontext.String(strconv.Itoa(index))
		if kind == '{' {
			name, err = decoder.ReadToken()
		}
		if err == nil && name.String() == step {
			return true
		}
		err = decoder.SkipValue()
	}
	return false
}

// plainNumber spells a JSON number with no exponent and no needless zero or sign. It moves digits
// and computes nothing, so none is lost. A number that would be too long for a name keeps an exponent.
func plainNumber(number string) string {
	mantissa, exponentText, hasExponent := strings.Cut(strings.ToLower(number), "e")
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	significant := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(significant, "0")
	if digits == "" {
		return "0"
	}
	// point is how many digits stand before the decimal point.
	point := int64(len(significant) - len(fraction))
	if hasExponent {
		exponent, err := strconv.ParseInt(exponentText, 10, 62)
		if err != nil {
			return number // No program computes with such an exponent.
		}
		point += exponent
	}
	sign := ""
	if negative {
		sign = "-"
	}
	length := int64(len(digits))
	switch {
	case point > MaxIDBytes, point < -MaxIDBytes:
		return sign + digits + "e" + strconv.FormatInt(point-length, 10)
	case point >= length:
		return sign + digits + strings.Repeat("0", int(point-length))
	case point > 0:
		return sign + digits[:point] + "." + digits[point:]
	default:
		return sign + "0." + strings.Repeat("0", int(-point)) + digits
	}
}
