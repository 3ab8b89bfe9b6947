package messages

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Command is a shared-state command. On the wire its name ignores case, - and _.
type Command string

// The commands of shared state.
const (
	AddOrUpdate Command = "AddOrUpdate"
	GetOrAdd    Command = "GetOrAdd"
	TryAdd      Command = "TryAdd"
	TryGetValue Command = "TryGetValue"
	TryUpdate   Command = "TryUpdate"
	TryRemove   Command = "TryRemove"
	GetTTL      Command = "GetTTL"
	UpdateTTL   Command = "UpdateTTL"
	Increment   Command = "Increment"
)

var (
	commands = []Command{
		AddOrUpdate, GetOrAdd, TryAdd, TryGetValue, TryUpdate, TryRemove, GetTTL, UpdateTTL, Increment,
	}
	dropSeparators = strings.NewReplacer("-", "", "_", "")
)

// Commands returns all the commands of shared state.
func Commands() []Command { return slices.Clone(commands) }

// ParseCommand returns the command with this name, however it is spelled.
func ParseCommand(name string) (Command, *Error) {
	if slices.Contains(commands, Command(name)) {
		return Command(name), nil
	}
	plain := dropSeparators.Replace(name)
	for _, command := range commands {
		if strings.EqualFold(plain, string(command)) {
			return command, nil
		}
	}
	return "", UnknownChoice("command", Command(name), commands...)
}

// Writes reports whether the command may change its key.
func (c Command) Writes() bool { return c != TryGetValue && c != GetTTL }

// SetsTTL reports whether the command needs a TTL.
func (c Command) SetsTTL() bool { return c.Writes() && c != TryRemove }

// State is the request of the state verb.
type State struct {
	Identity
	StateCommand
	// Quiet leaves the value out of the result.
	Quiet bool `json:"quiet,omitzero"`
}

// StateCommand is a command on one key of shared state.
type StateCommand struct {
	Command Command `json:"command,omitempty"`
	Key     string  `json:"key,omitempty"`
	// Value is any JSON, null too. For Increment it is an integer, by default 1.
	Value JSON `json:"value,omitzero"`
	// TTL is needed by every command that may set one.
	TTL Duration `json:"ttl,omitzero"`
	// Global picks the scope that all callers share, in place of the caller's own.
	Global bool `json:"global,omitzero"`
	// Throw turns a failed command into the refusal [StateFailed]. It defaults to false, but to
	// true for a writing command in a commit.
	Throw *bool `json:"throw,omitempty"`
	// IfVersion refuses the request with [Conflict] unless the key has this version; 0 is absent.
	IfVersion *uint64 `json:"if_version,omitempty"`
	// IfValue does the same unless the key has this value, spelled alike but for spacing.
	IfValue JSON `json:"if_value,omitzero"`
	// Min and Max bound the sum of an Increment.
	Min *int64 `json:"min,omitempty"`
	Max *int64 `json:"max,omitempty"`
	// Secret masks the value wherever operators see it, until the key is removed or expires.
	Secret bool `json:"secret,omitzero"`
}

// StateFailure tells why a command failed.
type StateFailure string

// The reasons for which a command fails.
const (
	KeyAbsent  StateFailure = "absent"
	KeyPresent StateFailure = "present"
	BadTTL     StateFailure = "bad_ttl"
	NotInteger StateFailure = "not_integer"
	OutOfRange StateFailure = "out_of_range"
)

// AboutPresence reports whether the key was only absent or present, which a caller can expect.
func (f StateFailure) AboutPresence() bool { return f == KeyAbsent || f == KeyPresent }

// StateResult is the outcome of a [StateCommand].
type StateResult struct {
	Success bool `json:"success"`
	// Value is absent when the command failed.
	Value JSON `json:"value,omitzero"`
	// Reason and Message tell why it failed, to a program and to a person.
	Reason  StateFailure `json:"reason,omitempty"`
	Message string       `json:"message,omitempty"`
	// Version is the position of the key's last change, or 0 if the key is now absent.
	Version uint64 `json:"version"`
	// ExpiresAt is nil if the key is absent or never expires.
	ExpiresAt *time.Time `json:"expires_at,omitempty"`
}

// Validate refuses a malformed command, and gives Command its usual spelling.
func (s *StateCommand) Validate(limits Limits) *Error {
	command, refusal := ParseCommand(string(s.Command))
	if refusal != nil {
		return refusal
	}
	s.Command = command
	switch {
	case s.Value == nil && command.SetsTTL() && command != UpdateTTL && command != Increment:
		return BadRequest.Errorf("%s needs a value", command)
	case command != Increment && (s.Min != nil || s.Max != nil):
		return BadRequest.Errorf("min and max go only with Increment")
	case command == Increment && s.Value != nil && parseInteger(s.Value) == nil:
		return BadRequest.Errorf("the value of Increment must be an integer of at most %d digits", MaxIntegerDigits)
	}
	return cmp.Or(required("key", s.Key), checkValue("value", s.Value, limits),
		checkValue("if_value", s.IfValue, limits))
}
