package process

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/parley/parley/actors/internal/edge/metrics"
)

// checkPatience is how long a scrape or a readiness check waits for its turn in the broker.
const checkPatience = 5 * time.Second

// Handler serves /metrics, /healthz and /readyz.
func (p *Process) Handler() http.Handler {
	const scrapesAtOnce = 4
	registry := prometheus.NewRegistry()
	registry.MustRegister(p.stats.Requests(), metrics.Status(p.readFigures),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if p.config.Cluster != nil {
		registry.MustRegister(metrics.ReplicaFailed(p.replicaFailure))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		// A broker too busy to give its status still shows the figures that tell why.
		ErrorHandling:       promhttp.ContinueOnError,
		MaxRequestsInFlight: scrapesAtOnce,
		Registry:            registry,
	}))
	mux.Handle("GET /healthz", check(p.healthy))
	mux.Handle("GET /readyz", check(p.Ready))
	return mux
}

func check(test func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), checkPatience)
		defer cancel()
		if err := test(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // Whoever asked has gone.
	}
}

func (p *Process) readFigures() (metrics.Reading, error) {
	ctx, cancel := context.WithTimeout(context.Background(), checkPatience)
	defer cancel()
	return p.current.ReadFigures(ctx)
}
