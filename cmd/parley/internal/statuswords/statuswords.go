// Package statuswords has the words in which the command line and the console say how things stand.
package statuswords

import (
	"fmt"
	"slices"

	"github.com/parley/parley/messages"
)

// Service returns undeclared, paused, full or active.
func Service(service *messages.ServiceStatus) string {
	switch {
	case service.Dropped:
		return "undeclared"
	case service.Paused:
		return "paused"
	case service.AtQuota():
		return "full"
	default:
		return "active"
	}
}

// Relay returns stuck or active, given the problem of what carries messages in or out.
func Relay(problem string) string {
	if problem != "" {
		return "stuck"
	}
	return "active"
}

// Route returns waiting or active, given a route's problem.
func Route(problem string) string {
	if problem != "" {
		return "waiting"
	}
	return "active"
}

// Whereabouts tells that a broker's figures are not those of the whole service. It is empty if they are.
func Whereabouts(service *messages.ServiceStatus, broker string) string {
	switch brokers := service.Brokers; {
	case broker == "" || len(brokers) == 0 || slices.Equal(brokers, []string{broker}):
		return ""
	case len(brokers) == 1:
		return "lives on " + brokers[0]
	default:
		return fmt.Sprintf("spread over %d brokers", len(brokers))
	}
}
