package messages

import (
	"bytes"
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"time"
)

// Stored is a key of shared state as a command finds or leaves it. The zero value is an absent key.
type Stored struct {
	Value JSON
	// ExpiresAt is zero for a key that never expires.
	ExpiresAt time.Time
}

// Effect is what a command does to its key.
type Effect struct {
	// Reason and Failure tell why the command failed, if it did.
	Reason  StateFailure
	Failure string
	// Value is what the command returns.
	Value JSON
	// Changed tells whether the key is now After, or stays as it was.
	Changed bool
	After   Stored
}

// Result returns the answer of a command that found its key at this version, which the result keeps.
func (e *Effect) Result(found Stored, version uint64) StateResult {
	if e.Changed {
		found = e.After
	}
	return StateResult{
		Success:   e.Reason == "",
		Value:     e.Value,
		Reason:    e.Reason,
		Message:   e.Failure,
		Version:   version,
		ExpiresAt: OptionalTime(found.ExpiresAt),
	}
}

// Thrown returns the refusal that a failure becomes if the command throws, or else nil. Without
// a Throw of its own, the command goes by byDefault.
func (s *StateCommand) Thrown(result *StateResult, byDefault bool) *Error {
	if result.Success || !*cmp.Or(s.Throw, &byDefault) {
		return nil
	}
	return s.Command.Failed(result)
}

// Failed returns the refusal that stands for a result without success.
func (c Command) Failed(result *StateResult) *Error {
	return StateFailed.Errorf("%s failed: %s", c, result.Message)
}

// CheckIfValue refuses a command whose IfValue is not the key's value, which is nil if it is absent.
func (s *StateCommand) CheckIfValue(found JSON) *Error {
	if s.IfValue == nil || bytes.Equal(s.IfValue, found) {
		return nil
	}
	want, got := s.IfValue.Clone(), found.Clone()
	if want.Compact() == nil && got.Compact() == nil && bytes.Equal(want, got) {
		return nil
	}
	return Conflict.Errorf("key %s does not have the value in if_value; read it again", Quote(s.Key))
}

// Evaluate is the rule of every shared-state command. The command must be valid, and key must not
// have expired.
func (s *StateCommand) Evaluate(key Stored, now time.Time, bounds TTLBounds) Effect {
	if failure := s.checkTTL(bounds); failure != "" {
		return Effect{Reason: BadTTL, Failure: failure}
	}
	present := key.Value != nil
	switch {
	case s.Command == Increment:
		return s.increment(key, now)
	case s.Command == AddOrUpdate,
		present && s.Command == TryUpdate,
		!present && (s.Command == TryAdd || s.Command == GetOrAdd):
		return s.store(s.Value, now)
	case !present:
		return Effect{Reason: KeyAbsent, Failure: fmt.Sprintf("key %s does not exist", Quote(s.Key))}
	case s.Command == TryAdd:
		return Effect{Reason: KeyPresent, Failure: fmt.Sprintf("key %s already exists", Quote(s.Key))}
	case s.Command == GetTTL:
		return Effect{Value: secondsLeft(key, now)}
	case s.Command == UpdateTTL:
		effect := s.store(key.Value, now)
		effect.Value = secondsLeft(effect.After, now)
		return effect
	default:
		return Effect{Value: key.Value, Changed: s.Command == TryRemove}
	}
}

func (s *StateCommand) checkTTL(bounds TTLBounds) string {
	switch {
	case !s.Command.SetsTTL():
		return ""
	case s.TTL == 0:
		return fmt.Sprintf("%s needs a ttl, from %s to %s", s.Command, bounds.Min, bounds.Max)
	case s.TTL < bounds.Min || s.TTL > bounds.Max:
		const text = "ttl %s is outside %s to %s; the catalog's state section sets these bounds"
		return fmt.Sprintf(text, s.TTL, bounds.Min, bounds.Max)
	}
	return ""
}

func (s *StateCommand) store(value JSON, now time.Time) Effect {
	after := Stored{Value: value}
	if s.TTL != Never {
		after.ExpiresAt = now.Add(time.Duration(s.TTL))
	}
	return Effect{Value: value, Changed: true, After: after}
}

func (s *StateCommand) increment(key Stored, now time.Time) Effect {
	sum := new(big.Int)
	if key.Value != nil {
		sum = parseInteger(key.Value)
		if sum == nil {
			return Effect{Reason: NotInteger, Failure: fmt.Sprintf("key %s does not hold an integer", Quote(s.Key))}
		}
	}
	sum.Add(sum, cmp.Or(parseInteger(s.Value), big.NewInt(1)))
	text := sum.Append(nil, 10)
	switch {
	case s.Min != nil && sum.Cmp(big.NewInt(*s.Min)) < 0:
		return Effect{Reason: OutOfRange, Failure: fmt.Sprintf("key %s would fall below min %d", Quote(s.Key), *s.Min)}
	case s.Max != nil && sum.Cmp(big.NewInt(*s.Max)) > 0:
		return Effect{Reason: OutOfRange, Failure: fmt.Sprintf("key %s would rise above max %d", Quote(s.Key), *s.Max)}
	case len(text) > MaxIntegerDigits:
		failure := fmt.Sprintf("key %s would have more than %d digits", Quote(s.Key), MaxIntegerDigits)
		return Effect{Reason: OutOfRange, Failure: failure}
	}
	return s.store(text, now)
}

func parseInteger(value JSON) *big.Int {
	if len(value) > MaxIntegerDigits {
		return nil
	}
	integer, _ := new(big.Int).SetString(string(value), 10)
	return integer
}

// secondsLeft rounds up, so that a key that is there never reports 0.
func secondsLeft(key Stored, now time.Time) JSON {
	if key.ExpiresAt.IsZero() {
		return JSON("null")
	}
	return strconv.AppendInt(nil, int64((key.ExpiresAt.Sub(now)+time.Second-1)/time.Second), 10)
}
