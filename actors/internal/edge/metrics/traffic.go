package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/histogram"
)

func (f figures) traffic(service string, traffic *broker.Traffic) {
	f.counter("service_dead_lettered_total", "Messages that have become dead letters.", float64(traffic.DeadLettered))
	if service == broker.Undeclared {
		return
	}
	f.counter("service_queued_total", "Messages that have joined the queue.", float64(traffic.Queued))
	f.counter("service_consumed_total", "Messages that commits have consumed.", float64(traffic.Consumed))
	f.counter("service_failed_attempts_total", "Attempts on messages that ended in a rollback or a lapsed lock.",
		float64(traffic.FailedAttempts))
	f.histogram("service_wait_seconds", "Time from a message's arrival to the start of the turn that consumed it.",
		&traffic.Waits)
	f.histogram("service_turn_seconds", "Time from a delivery to its commit, rollback or lapse.", &traffic.Turns)
}

func (f figures) histogram(name, help string, durations *histogram.Histogram) {
	description := f.describe(name, help)
	count, sum, buckets := durations.Seconds()
	metric, err := prometheus.NewConstHistogram(description, count, sum, buckets)
	f.deliver(description, metric, err)
}
