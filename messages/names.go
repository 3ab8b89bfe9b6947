package messages

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Names that belong to the broker.
const (
	// ReservedPrefix starts the service, contract and type names that only the broker uses.
	ReservedPrefix = "parley/"
	// GeneratedPrefix starts the dialog ids, handles and group names that the broker makes.
	GeneratedPrefix = "~"
	// BegunPrefix starts the handles that [BegunBy] returns.
	BegunPrefix = GeneratedPrefix + "op"
	// ClusterPrefix, followed by the broker's name, names the NATS cluster that its nodes make for clients.
	ClusterPrefix = "parley-clients-"
	// DefaultContract lets either side send any type.
	DefaultContract = "default"
	// DefaultType is the type of a message that names none, where the contract leaves a choice.
	DefaultType = "default"
	// FromPost, FromCall, FromSource and FromSchedule are the senders of what came without a service.
	FromPost     = "parley/post"
	FromCall     = "parley/call"
	FromSource   = "parley/source"
	FromSchedule = "parley/schedule"
	// ToSink is the service of a dead letter that was on its way to a sink.
	ToSink = "parley/sink"
	// TypeEnd tells that the peer has ended the dialog.
	TypeEnd = "parley/end"
	// TypeError tells that the dialog has failed. Its body is a [DialogError].
	TypeError = "parley/error"
	// TypeTimer tells that a timer has fired.
	TypeTimer = "parley/timer"
)

// IsGenerated reports whether the broker made this handle or group name.
func IsGenerated(name string) bool { return strings.HasPrefix(name, GeneratedPrefix) }

// BegunBy returns a handle that, within one commit, stands for the dialog begun by the operation
// at this index.
func BegunBy(op int) string { return BegunPrefix + strconv.Itoa(op) }

// IsReserved reports whether this service, contract or type name is the broker's.
func IsReserved(name string) bool { return strings.HasPrefix(name, ReservedPrefix) }

var brokerName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckBrokerName refuses a name that cannot be part of a subject, a stream name and a file name.
func CheckBrokerName(name string) *Error {
	if !brokerName.MatchString(name) {
		return BadRequest.Errorf("broker name %s must be 1 to 64 letters, digits, - or _", Quote(name))
	}
	return nil
}

// CheckName refuses a bad name for a contract, message type or source.
func CheckName(what, name string) *Error {
	switch {
	case name == "":
		return BadRequest.Errorf("%s is missing", what)
	case len(name) > MaxNameBytes:
		return TooLarge.Errorf("%s is %d bytes long; the limit is %d", what, len(name), MaxNameBytes)
	case IsReserved(name):
		const text = "%s %s starts with %q, which is kept for the broker"
		return BadRequest.Errorf(text, what, Quote(name), ReservedPrefix)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return BadRequest.Errorf("%s %s must be UTF-8 text without control characters", what, Quote(name))
	}
	return nil
}

// CheckServiceName refuses a bad name for a service or another caller.
func CheckServiceName(what, name string) *Error {
	if refusal := CheckName(what, name); refusal != nil {
		return refusal
	}
	if !IsLiteralSubject(name) {
		const text = "%s %s cannot end a NATS subject: leave out spaces, wildcards and dots with nothing between"
		return BadRequest.Errorf(text, what, Quote(name))
	}
	return nil
}

// IsLiteralSubject reports whether a message can be published to this subject.
func IsLiteralSubject(subject string) bool {
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || token == "*" || token == ">" {
			return false
		}
	}
	return !strings.ContainsFunc(subject, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}

// CheckID refuses a bad key, group name, handle, label or id. An empty one counts as absent.
func CheckID(what, id string) *Error {
	if len(id) > MaxIDBytes {
		return TooLarge.Errorf("%s is %d bytes long; the limit is %d", what, len(id), MaxIDBytes)
	}
	if !utf8.ValidString(id) {
		return BadRequest.Errorf("%s %s must be UTF-8 text", what, Quote(id))
	}
	return nil
}

// CheckChosenID is [CheckID] for a name that the caller makes up.
func CheckChosenID(what, id string) *Error {
	if IsGenerated(id) {
		const text = "%s %s starts with %q, which is kept for names that the broker makes"
		return BadRequest.Errorf(text, what, Quote(id), GeneratedPrefix)
	}
	return CheckID(what, id)
}
