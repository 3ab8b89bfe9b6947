package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/parley/parley/messages"
)

func collectRoutes(to chan<- prometheus.Metric, routes []messages.RouteStatus) {
	for _, route := range routes {
		f := figures{to, prometheus.Labels{"broker": route.Broker, "service": route.Service}}
		f.gauge("route_depth", "Messages, ends and errors that wait for the service there.", float64(route.Depth))
		f.gauge("route_oldest_wait_seconds", "Age of the oldest of them.", time.Duration(route.OldestWait).Seconds())
		f.gauge("route_problem", "1 if the other broker is away, or holds them back.", flag(route.Problem != ""))
		f.counter("route_sent_total", "Those that the other broker has stored.", float64(route.Sent))
		f.counter("route_received_total", "Those that it has sent for the service here.", float64(route.Received))
	}
}
