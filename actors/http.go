package actors

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/metrics"
	"github.com/parley/parley/messages"
)

// checkPatience is how long a scrape or a readiness check waits for its turn in the broker.
const checkPatience = 5 * time.Second

// Handler serves /metrics for Prometheus, /healthz, which fails once the broker has stopped, and
// /readyz, which passes while this process answers requests. Both fail while a node's replica has.
// It asks for no credentials.
func (b *Broker) Handler() http.Handler {
	const scrapesAtOnce = 4
	registry := prometheus.NewRegistry()
	registry.MustRegister(b.stats.Requests(), metrics.Status(b.readFigures),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if b.config.Cluster != nil {
		registry.MustRegister(metrics.ReplicaFailed(b.replicaFailure))
	}
	mux := http.NewServeMux()
	// A broker too busy to give its status still shows the figures that tell why.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: scrapesAtOnce, Registry: registry}))
	mux.Handle("GET /healthz", check(b.healthy))
	mux.Handle("GET /readyz", check(b.Ready))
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

func (b *Broker) healthy(context.Context) error {
	select {
	case <-b.Done():
		return errors.New("the broker has stopped")
	default:
		return b.replicaFailure()
	}
}

func (b *Broker) replicaFailure() error {
	if b.node == nil {
		return nil
	}
	if problem := b.node.problem(); problem != nil {
		return fmt.Errorf("the replica of node %s has failed: %w", b.node.name, problem)
	}
	return nil
}

// Ready returns nil if a request that comes to this process will be answered: it leads, or it hears
// a leader. It passes while the broker is full, since it is its workers that make room.
func (b *Broker) Ready(ctx context.Context) error {
	if err := b.replicaFailure(); err != nil {
		return err
	}
	if b.node != nil && b.node.visiting.Load() {
		return errors.New("this node has yet to join its cluster")
	}
	if !b.conn.IsConnected() {
		return errors.New("the connection to NATS is down")
	}
	if err := b.watch.denial(); err != nil {
		return err
	}
	t, err := b.leading()
	if err != nil && b.node != nil && !b.node.standsApart() {
		if _, led := b.node.peers.Leader(0); !led {
			return errors.New("no node is heard to lead")
		}
		return nil
	} else if err != nil {
		return err
	}
	if err := t.engine.Do(ctx, func(*broker.Broker) {}); err != nil {
		return fmt.Errorf("the broker does not answer: %w", err)
	}
	return nil
}

// readFigures joins the pages of the status, and adds each service's traffic.
func (b *Broker) readFigures() (metrics.Reading, error) {
	ctx, cancel := context.WithTimeout(context.Background(), checkPatience)
	defer cancel()
	whole := metrics.Reading{Traffic: map[string]broker.Traffic{}}
	query := messages.StatusQuery{Resources: true}
	for t := b.term.Load(); t != nil; {
		var page *messages.Status
		var refusal *messages.Error
		err := t.engine.Do(ctx, func(core *broker.Broker) {
			page, refusal = core.Status(query)
			if refusal == nil {
				core.CopyTraffic(whole.Traffic, page.Services)
			}
		})
		if err != nil {
			return metrics.Reading{}, err
		} else if refusal != nil {
			return metrics.Reading{}, refusal
		}
		if whole.Status == nil {
			whole.Status = page
		} else {
			whole.Status.Services = append(whole.Status.Services, page.Services...)
		}
		if page.Next == "" {
			break
		}
		query.After = page.Next
	}
	return whole, nil
}
