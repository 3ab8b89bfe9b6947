// Package statuswords has the words in which the command line and the console say how things stand.
package statuswords

import "github.com/parley/parley/messages"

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
