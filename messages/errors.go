package messages

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Code tells why a request was refused. It is an error, so errors.Is(err, messages.LockLost) works.
type Code string

// These refusals change nothing, except that a call which ends in DialogClosed has reached its service.
const (
	BadRequest        Code = "bad_request"
	TooLarge          Code = "too_large"
	UnknownService    Code = "unknown_service"
	UnknownContract   Code = "unknown_contract"
	UnknownHandle     Code = "unknown_handle"
	NotFound          Code = "not_found"
	HandleInUse       Code = "handle_in_use"
	ContractViolation Code = "contract_violation"
	InvalidBody       Code = "invalid_body"
	DialogClosed      Code = "dialog_closed"
	GroupLocked       Code = "group_locked"
	LockLost          Code = "lock_lost"
	StateFailed       Code = "state_failed"
	Conflict          Code = "conflict"
	IDReused          Code = "id_reused"
	Forbidden         Code = "forbidden"
	Full              Code = "full"
	WrongBroker       Code = "wrong_broker"
)

// These do not judge the request itself. After Busy or Internal, send it again with the same id.
const (
	// Busy means that this attempt was not run. It says nothing of an earlier one.
	Busy Code = "busy"
	// Timeout ends a call, whose work may have begun. A repeat gets the same answer.
	Timeout Code = "timeout"
	// Internal leaves the outcome unknown.
	Internal Code = "internal"
)

// Codes returns them all.
func Codes() []Code {
	return []Code{
		BadRequest, TooLarge, UnknownService, UnknownContract, UnknownHandle, NotFound, HandleInUse, ContractViolation,
		InvalidBody, DialogClosed, GroupLocked, LockLost, StateFailed, Conflict, IDReused, Forbidden, Full,
		WrongBroker,
		Busy, Timeout, Internal,
	}
}

func (c Code) Error() string { return string(c) }

// Retryable reports whether the code is no verdict on the request, which may be sent again with the same id.
func (c Code) Retryable() bool { return c == Busy || c == Timeout || c == Internal }

// Status returns the HTTP-like number of the Nats-Service-Error-Code header.
func (c Code) Status() int {
	switch c {
	case BadRequest:
		return http.StatusBadRequest
	case Forbidden:
		return http.StatusForbidden
	case UnknownService, UnknownContract, UnknownHandle, NotFound:
		return http.StatusNotFound
	case HandleInUse, DialogClosed, StateFailed, Conflict, IDReused:
		return http.StatusConflict
	case LockLost:
		return http.StatusGone
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case ContractViolation, InvalidBody:
		return http.StatusUnprocessableEntity
	case GroupLocked:
		return http.StatusLocked
	case WrongBroker:
		return http.StatusMisdirectedRequest
	case Busy:
		return http.StatusServiceUnavailable
	case Timeout:
		return http.StatusGatewayTimeout
	case Full:
		return http.StatusInsufficientStorage
	default:
		return http.StatusInternalServerError
	}
}

// Errorf returns a refusal with this code.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, Message: Clip(fmt.Sprintf(format, args...), MaxReasonBytes)}
}

// Error is a refusal.
type Error struct {
	Code Code `json:"code"`
	// Message names the thing at fault and the way out.
	Message string `json:"message"`
	// Op is the index of the operation at fault.
	Op *int `json:"op,omitzero"`
	// Path is a JSON pointer to the field at fault.
	Path string `json:"path,omitzero"`
	// DialogError is the error that ended a call.
	DialogError *DialogError `json:"dialog_error,omitzero"`
	// Broker is the one to ask after [WrongBroker], and Brokers are all that the service lives on.
	Broker  string   `json:"broker,omitempty"`
	Brokers []string `json:"brokers,omitzero"`
}

func (e *Error) Error() string {
	if e.Op != nil {
		return fmt.Sprintf("%s: op %d: %s", e.Code, *e.Op, e.Message)
	}
	return fmt.Sprintf("%s: %s", e.Code, e.Message)
}

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// Quote makes a user's text safe and short enough for an error message.
func Quote(text string) string { return strconv.Quote(Clip(text, MaxNameBytes)) }

// Clip returns text as valid UTF-8 of at most limit bytes.
func Clip(text string, limit int) string {
	const ellipsis = "…"
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// SplitReason parts the first line of a reason, which sums it up, from the rest, such as a stack.
func SplitReason(reason string) (first, rest string) {
	first, rest, _ = strings.Cut(strings.Trim(strings.ReplaceAll(reason, "\r\n", "\n"), "\n"), "\n")
	return first, rest
}

// Suggest returns a clause naming the valid name nearest to a wrong one, or nothing if there are
// no valid names.
func Suggest(wrong string, valid []string) string {
	if nearest, near := nearestName(wrong, valid); nearest != "" && !near {
		return "; the nearest is " + Quote(nearest)
	}
	return SuggestNear(wrong, valid)
}

// SuggestNear is [Suggest], but returns nothing unless the wrong name looks like a slip.
func SuggestNear(wrong string, valid []string) string {
	if nearest, near := nearestName(wrong, valid); near {
		return "; did you mean " + Quote(nearest) + "?"
	}
	return ""
}

func nearestName(wrong string, valid []string) (nearest string, near bool) {
	wrong = strings.ToLower(Clip(wrong, MaxNameBytes))
	shortest := 0
	for _, name := range valid {
		distance := levenshtein.ComputeDistance(wrong, strings.ToLower(name))
		if nearest == "" || distance < shortest || distance == shortest && name < nearest {
			nearest = name
			shortest = distance
		}
	}
	return nearest, nearest != "" && shortest <= max(2, len(nearest)/2)
}

// CheckChoice refuses a value that is neither empty nor one of those valid.
func CheckChoice[Choice ~string](field string, value Choice, valid ...Choice) *Error {
	if value == "" || slices.Contains(valid, value) {
		return nil
	}
	return UnknownChoice(field, value, valid...)
}

// UnknownChoice refuses a value, and lists those valid.
func UnknownChoice[Choice ~string](field string, value Choice, valid ...Choice) *Error {
	names := make([]string, len(valid))
	for i, choice := range valid {
		names[i] = string(choice)
	}
	if value == "" {
		return BadRequest.Errorf("%s is missing; it is one of %v", field, names)
	}
	suggestion := SuggestNear(string(value), names)
	return BadRequest.Errorf("%s %s is not one of %v%s", field, Quote(string(value)), names, suggestion)
}
