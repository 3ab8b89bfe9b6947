package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/parley/parley/messages"
)

// Limits are those on a service's deliveries.
type Limits struct {
	// Whole bound the service as a whole, and PerValue each value of Header.
	Whole, PerValue []messages.DeliveryLimit
	Header          string
}

// Limits returns a service's, or nil if it has none.
func (c *Catalog) Limits(service string) *Limits { return c.limits[service] }

// LimitedHeader returns the header whose values a service's limits go by, or "".
func (c *Catalog) LimitedHeader(service string) string {
	if limits := c.limits[service]; limits != nil {
		return limits.Header
	}
	return ""
}

func limitsOf(services map[string]messages.Service) map[string]*Limits {
	all := map[string]*Limits{}
	for name, service := range services {
		if len(service.Limits) == 0 {
			continue
		}
		limits := &Limits{}
		for _, limit := range service.Limits {
			if limit.PerHeader == "" {
				limits.Whole = append(limits.Whole, limit)
			} else {
				limits.PerValue = append(limits.PerValue, limit)
				limits.Header = cmp.Or(limits.Header, limit.PerHeader)
			}
		}
		all[name] = limits
	}
	return all
}

func (c *Catalog) checkLimits(service string) *messages.Error {
	limits := c.declared.Services[service].Limits
	if len(limits) > messages.MaxDeliveryLimits {
		return messages.TooLarge.Errorf("a service has at most %d limits", messages.MaxDeliveryLimits)
	}
	for i, limit := range limits {
		if refusal := checkLimit(limit, c.LimitedHeader(service)); refusal != nil {
			return at(refusal, strconv.Itoa(i))
		}
	}
	return nil
}

func checkLimit(limit messages.DeliveryLimit, header string) *messages.Error {
	switch {
	case limit.Concurrent < 0:
		return at(messages.BadRequest.Errorf("concurrent must be 1 or more"), "concurrent")
	case limit.Concurrent == 0 && limit.Rate.Count == 0:
		return messages.BadRequest.Errorf("a limit needs a concurrent of 1 or more, a rate, or both; " +
			"parley pause stops a service")
	case limit.Rate.Count > messages.MaxRateCount:
		const rule = "a rate counts at most %d messages; give fewer, in a shorter time"
		return at(messages.BadRequest.Errorf(rule, messages.MaxRateCount), "rate")
	case limit.Rate.Per > messages.MaxRateSpan:
		const rule = "a rate spans at most %s, since each start of the broker waits that out"
		return at(messages.BadRequest.Errorf(rule, messages.MaxRateSpan), "rate")
	case len(limit.PerHeader) > messages.MaxNameBytes || !isHeaderName(limit.PerHeader):
		const rule = "per_header must be the name of a header, which has no spaces or colons"
		return at(messages.BadRequest.Errorf(rule), "per_header")
	case limit.PerHeader != "" && !strings.EqualFold(limit.PerHeader, header):
		const rule = "the limits of a service go by one header, and an earlier one goes by %s"
		return at(messages.BadRequest.Errorf(rule, messages.Quote(header)), "per_header")
	}
	return nil
}

func isHeaderName(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == ':' })
}

func checkIndexes(pointers map[string]string) *messages.Error {
	if len(pointers) > messages.MaxIndexes {
		return messages.TooLarge.Errorf("a service has at most %d indexes", messages.MaxIndexes)
	}
	for _, name := range slices.Sorted(maps.Keys(pointers)) {
		refusal := cmp.Or(messages.CheckName("index", name), messages.CheckPointer("an index", pointers[name]))
		if refusal != nil {
			return at(refusal, name)
		}
	}
	return nil
}

// IDWindow returns how long the ids of a service, or of posts to a topic, are remembered.
func (c *Catalog) IDWindow(name string) messages.Duration {
	return max(c.idWindows[name], messages.Duration(messages.IDWindow))
}

func idWindowsOf(declared *messages.Catalog) map[string]messages.Duration {
	windows := map[string]messages.Duration{}
	for name, service := range declared.Services {
		if service.IDWindow != 0 {
			windows[name] = service.IDWindow
		}
	}
	for name, topic := range declared.Topics {
		for _, subscriber := range topic.To {
			windows[name] = max(windows[name], declared.Services[subscriber].IDWindow)
		}
	}
	return windows
}

func checkIDWindow(window messages.Duration) *messages.Error {
	const least = messages.Duration(messages.IDWindow)
	if window != 0 && (window < least || window > messages.MaxDuration) {
		return messages.BadRequest.Errorf("id_window must be from %s, which clients rely on, to %s",
			least, messages.MaxDuration)
	}
	return nil
}
