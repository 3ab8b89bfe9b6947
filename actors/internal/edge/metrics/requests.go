// Package metrics shows a broker to Prometheus.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/parley/parley/messages"
)

// Requests counts and times the NATS messages of each verb. It is a [prometheus.Collector].
type Requests struct {
	arrived, refused *prometheus.CounterVec
	seconds          *prometheus.HistogramVec
}

// NewRequests returns counts of zero for these verbs. A series that began with its first event would
// hide that event from a rate.
func NewRequests(verbs []string) *Requests {
	r := &Requests{
		arrived: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "parley_requests_total", Help: "NATS messages taken in. A batch is one.",
		}, []string{"verb"}),
		refused: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "parley_refusals_total", Help: "Refusals sent, those inside batches too.",
		}, []string{"verb", "code"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "parley_request_duration_seconds",
			Help:    "Time from arrival to reply, with the wait of a receive or a call.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
		}, []string{"verb"}),
	}
	for _, verb := range verbs {
		r.arrived.WithLabelValues(verb)
		r.seconds.WithLabelValues(verb)
		for _, code := range messages.Codes() {
			r.refused.WithLabelValues(verb, string(code))
		}
	}
	return r
}

// Arrive counts a request.
func (r *Requests) Arrive(verb string) { r.arrived.WithLabelValues(verb).Inc() }

// Answer times a reply.
func (r *Requests) Answer(verb string, took time.Duration) {
	r.seconds.WithLabelValues(verb).Observe(took.Seconds())
}

// Refuse counts a refusal.
func (r *Requests) Refuse(verb string, code messages.Code) {
	r.refused.WithLabelValues(verb, string(code)).Inc()
}

// Describe is for [prometheus.Collector].
func (r *Requests) Describe(to chan<- *prometheus.Desc) {
	r.arrived.Describe(to)
	r.refused.Describe(to)
	r.seconds.Describe(to)
}

// Collect is for [prometheus.Collector].
func (r *Requests) Collect(to chan<- prometheus.Metric) {
	r.arrived.Collect(to)
	r.refused.Collect(to)
	r.seconds.Collect(to)
}
