package messages

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// DeliveryLimit bounds the deliveries of a service. A group that must wait for it counts no attempt.
type DeliveryLimit struct {
	// Concurrent is the most groups that may be held with messages at one time.
	Concurrent int `json:"concurrent,omitzero"`
	// Rate is the most messages that may be delivered in any span of its length.
	Rate Rate `json:"rate,omitzero"`
	// PerHeader gives each value of this header its own bound. Messages without it share one, and
	// timers, ends and errors are exempt. All the limits of a service name the same header, or none.
	PerHeader string `json:"per_header,omitzero"`
}

// String describes it in words, such as: 2 at once and 5/s for each merchant.
func (l DeliveryLimit) String() string {
	var bounds []string
	if l.Concurrent > 0 {
		bounds = append(bounds, strconv.Itoa(l.Concurrent)+" at once")
	}
	if l.Rate.Count > 0 {
		bounds = append(bounds, l.Rate.String())
	}
	text := strings.Join(bounds, " and ")
	if l.PerHeader != "" {
		text += " for each " + l.PerHeader
	}
	return text
}

// DescribeLimits puts all those of a service into words.
func DescribeLimits(limits []DeliveryLimit) string {
	var texts []string
	for _, limit := range limits {
		texts = append(texts, limit.String())
	}
	return strings.Join(texts, "; ")
}

// Rate is a count in a span of time, written as text: 5/s, 100/m, 1000/h or 10/30s.
type Rate struct {
	Count int
	Per   Duration
}

const rateHint = `a rate, such as "5/s", "100/m", "1000/h" or "10/30s"`

var rateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}

// ParseRate reads a rate.
func ParseRate(text string) (Rate, error) {
	countText, span, _ := strings.Cut(text, "/")
	if rateUnits[span] != 0 {
		span = "1" + span
	}
	count, countErr := strconv.Atoi(countText)
	per, spanErr := ParseDuration(span)
	if countErr != nil || spanErr != nil || count < 1 || per == 0 {
		return Rate{}, fmt.Errorf("%s is not %s", Quote(text), rateHint)
	}
	return Rate{count, per}, nil
}

// String returns the shortest usual spelling.
func (r Rate) String() string {
	span := r.Per.String()
	if unit := strings.TrimPrefix(span, "1"); rateUnits[unit] != 0 {
		span = unit
	}
	return strconv.Itoa(r.Count) + "/" + span
}

// MarshalText implements [encoding.TextMarshaler].
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Rate) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRate(string(text))
	return err
}
