package messages

import (
	"fmt"
	"strings"
	"time"
)

// DeadCause tells how a message came to be a dead letter.
type DeadCause string

// The causes of dead letters.
const (
	// DeadUnread was waiting when its side ended.
	DeadUnread DeadCause = "unread"
	// DeadUndelivered found no target, or a dialog that was closed.
	DeadUndelivered DeadCause = "undelivered"
	// DeadSkipped was skipped by an operator.
	DeadSkipped DeadCause = "skipped"
	// DeadFailed used up its attempts under on_poison: fail.
	DeadFailed DeadCause = "failed"
	// DeadDropped was waiting when its service was dropped.
	DeadDropped DeadCause = "dropped"
	// DeadRejected is a post that its target ended with an error.
	DeadRejected DeadCause = "rejected"
	// DeadInvalid was refused, with no sender to tell.
	DeadInvalid DeadCause = "invalid"
	// DeadMissed stands for messages that left a source's stream before they were read. It has no
	// body, and a redrive passes over it.
	DeadMissed DeadCause = "missed"
)

// DeadLetter is a message that was accepted and will never be consumed.
type DeadLetter struct {
	// ID rises in the order in which the messages arrived.
	ID uint64 `json:"id"`
	// Message is the id that its receiver was, or would have been, shown.
	Message string `json:"message,omitzero"`
	// Service and Group are where it was going.
	Service  string    `json:"service"`
	Group    string    `json:"group,omitzero"`
	Cause    DeadCause `json:"cause"`
	Reason   string    `json:"reason"`
	DiedAt   time.Time `json:"died_at"`
	Dialog   string    `json:"dialog,omitzero"`
	From     string    `json:"from,omitzero"`
	Contract string    `json:"contract,omitzero"`
	Type     string    `json:"type"`
	SentAt   time.Time `json:"sent_at"`
	Attempts int       `json:"attempts,omitzero"`
	// Subject is that on which it came from a source, or was going to a sink.
	Subject string `json:"subject,omitzero"`
	// Size is the length of the body in bytes.
	Size int `json:"size"`
	// Body and Headers are left out of listings.
	Body
	Headers Headers `json:"headers,omitzero"`
	// Broker is set where a client has listed it from another broker than the one that it entered.
	Broker string `json:"broker,omitzero"`
}

// DeadFilter picks dead letters. Every field is optional.
type DeadFilter struct {
	IDs     []uint64  `json:"ids,omitzero"`
	Service string    `json:"service,omitzero"`
	Group   string    `json:"group,omitzero"`
	Type    string    `json:"type,omitzero"`
	Cause   DeadCause `json:"cause,omitzero"`
	// Reason is text that the reason contains.
	Reason string `json:"reason,omitzero"`
	// OlderThan picks those that have been dead for this long.
	OlderThan Duration `json:"older_than,omitzero"`
}

// DeadQuery lists dead letters by id.
type DeadQuery struct {
	DeadFilter
	Page
}

// DeadLetters answers [DeadQuery].
type DeadLetters struct {
	DeadLetters []DeadLetter `json:"dead_letters"`
	Paged
}

// DeadShow asks for one dead letter, with its body.
type DeadShow struct {
	ID uint64 `json:"id"`
	// Offset is for a body above the limit on bodies, which comes as body_base64, a part at a time.
	Offset uint64 `json:"offset,omitzero"`
}

// DeadSelection picks the dead letters that a command changes. It needs a filter, or All.
type DeadSelection struct {
	DeadFilter
	All bool `json:"all,omitzero"`
	// DryRun only reports what would be affected.
	DryRun bool `json:"dry_run,omitzero"`
}

// DeadDelete removes dead letters for good.
type DeadDelete struct{ DeadSelection }

// DeadRedrive delivers dead letters again, in their original order: each on its dialog while that
// is open, and else as a post into its group. They keep their ids. It is refused if the service of
// any is missing, or its body is not valid. It passes over [DeadMissed] letters and, without To,
// those of [FromCall], whose callers have gone.
type DeadRedrive struct {
	DeadSelection
	// To sends them to another service, as after a misspelled name. They are then new messages.
	To string `json:"to,omitzero"`
	// Body, with one id, takes the place of that letter's. It is then a new message.
	Body
}

const rejectedPrefix = "ended with error %d:"

// RejectedReason returns the reason of a [DeadRejected] letter, whose post was ended with this error.
func RejectedReason(fault *DialogError) string {
	return fmt.Sprintf(rejectedPrefix+" %s", fault.Code, fault.Description)
}

// ParseRejectedReason is the reverse of [RejectedReason].
func ParseRejectedReason(reason string) (fault DialogError, ok bool) {
	_, fault.Description, _ = strings.Cut(reason, ": ")
	_, err := fmt.Sscanf(reason, rejectedPrefix, &fault.Code)
	return fault, err == nil
}
