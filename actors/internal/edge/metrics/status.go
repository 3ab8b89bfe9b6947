package metrics

import (
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
)

// Status reads a broker at each scrape.
type Status func() (Reading, error)

// Reading is what a broker tells of itself.
type Reading struct {
	// Status is nil while the process does not lead.
	Status *messages.Status
	// Traffic is by service.
	Traffic map[string]broker.Traffic
}

// Describe declares no metrics, since which ones there are depends on the broker's role.
func (Status) Describe(chan<- *prometheus.Desc) {}

// Collect is for [prometheus.Collector].
func (read Status) Collect(to chan<- prometheus.Metric) {
	reading, err := read()
	if err != nil {
		to <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	whole := figures{to: to}
	status := reading.Status
	whole.gauge("leader", "1 if this process leads the broker.", flag(status != nil))
	if status == nil {
		return
	}
	whole.totals(status)
	whole.resources(status.Resources)
	for i := range status.Services {
		figures{to, prometheus.Labels{"service": status.Services[i].Name}}.service(&status.Services[i])
	}
	for service, traffic := range reading.Traffic {
		figures{to, prometheus.Labels{"service": service}}.traffic(service, &traffic)
	}
	for i := range status.Nodes {
		figures{to, prometheus.Labels{"node": status.Nodes[i].Name}}.node(&status.Nodes[i])
	}
	for _, source := range status.Sources {
		f := figures{to, prometheus.Labels{"source": source.Name}}
		f.gauge("source_behind", "Messages that the stream holds beyond the last one taken.", float64(source.Behind))
		f.gauge("source_problem", "1 if the source has stopped.", flag(source.Problem != ""))
	}
	collectRoutes(to, status.Routes)
	for _, sink := range status.Sinks {
		f := figures{to, prometheus.Labels{"sink": sink.Subject}}
		f.gauge("sink_depth", "Messages that wait to be published.", float64(sink.Depth))
		f.gauge("sink_oldest_wait_seconds", "Age of the oldest of them.", time.Duration(sink.OldestWait).Seconds())
		f.gauge("sink_problem", "1 if the first of them cannot be stored.", flag(sink.Problem != ""))
	}
}

// figures sends the metrics that share some labels.
type figures struct {
	to     chan<- prometheus.Metric
	labels prometheus.Labels
}

func (f figures) totals(status *messages.Status) {
	f.gauge("epoch", "Rises at each start and each change of leader.", float64(status.Epoch))
	f.gauge("position", "Position of the latest change in the journal.", float64(status.Position))
	f.gauge("full", "1 if new work is refused for lack of disk.", flag(status.Full != ""))
	f.gauge("clock_gap_seconds", "How far the broker's time is ahead of its host's; below 0 if behind.",
		clockGap(status))
	f.gauge("transactions", "Open transactions.", float64(status.Transactions))
	f.gauge("keys", "Keys of shared state.", float64(status.Keys))
	f.gauge("remembered_ids", "Request ids whose replies are remembered.", float64(status.RememberedIDs))
}

func (f figures) resources(used *messages.Resources) {
	f.gauge("memory_bytes", "Size of the part of the state that is cached in memory.", float64(used.Memory))
	f.gauge("memory_max_bytes", "What --max-memory shares out among caches and buffers.", float64(used.MaxMemory))
	f.cache(used.Cache)
	f.state("state_bytes", used.State)
	f.gauge("stored_bytes", "Size of the journal and the snapshots.", float64(used.Stored))
	f.gauge("latest_snapshots_bytes", "Size of the two snapshots that must stay.", float64(used.LatestSnapshots))
	f.gauge("history_bytes", "Size of the journal and the other snapshots.", float64(used.History))
	f.gauge("store_bytes", "Size of the state's store on the leader's disk.", float64(used.StateStore))
	if used.FreeDisk != nil {
		f.gauge("disk_free_bytes", "Room for the journal; on a cluster, what two nodes have.", float64(*used.FreeDisk))
	}
	f.gauge("disk_min_free_bytes", "Free room below which new work is refused.",
		float64(used.MinFreeDisk+used.ReservedDisk))
	f.gauge("disk_reserved_bytes", "Free room kept for snapshots, the store and a drain.", float64(used.ReservedDisk))
	f.gauge("snapshots", "Snapshots kept.", float64(used.Snapshots))
	f.gauge("snapshot_position", "Position of the latest snapshot.", float64(used.SnapshotPosition))
	f.gauge("snapshot_problem", "1 if the last snapshot or trim failed.", flag(used.Problem != ""))
	f.gauge("oldest_position", "First position that can be replayed.", float64(used.OldestPosition))
	f.counter("lost_posts_total", "Posts without a reply subject that could not be kept.", float64(used.LostPosts))
}

func (f figures) cache(cache messages.Cache) {
	f.gauge("cache_max_bytes", "What the cached state may grow to.", float64(cache.Limit))
	f.counter("cache_hits_total", "Reads of rows that memory answered.", float64(cache.Hits))
	f.counter("cache_misses_total", "Reads of rows that went to the store.", float64(cache.Misses))
	f.counter("cache_evictions_total", "Rows that were dropped from memory.", float64(cache.Evictions))
	f.counter("cache_written_total", "Rows that were written to the store.", float64(cache.Written))
}

func (f figures) state(name string, state messages.StateBytes) {
	for kind, bytes := range map[string]uint64{
		"messages": state.Messages, "group_state": state.GroupState, "keys": state.Keys,
		"ids": state.IDs, "dead_letters": state.DeadLetters,
	} {
		labels := prometheus.Labels{"kind": kind}
		maps.Copy(labels, f.labels)
		figures{f.to, labels}.gauge(name, "Room that the state takes, before compression.", float64(bytes))
	}
}

func (f figures) service(service *messages.ServiceStatus) {
	half := service.HalfEnded
	f.gauge("service_depth", "Unconsumed messages.", float64(service.Depth))
	if service.MaxDepth > 0 {
		f.gauge("service_max_depth", "Depth at which new dialogs and posts are refused.", float64(service.MaxDepth))
	}
	f.state("service_state_bytes", service.State)
	f.gauge("service_oldest_wait_seconds", "Age of the oldest unconsumed message.",
		time.Duration(service.OldestWait).Seconds())
	f.gauge("service_readers", "Waiting receives.", float64(service.Readers))
	f.gauge("service_paused", "1 if the queue delivers nothing.", flag(service.Paused))
	f.gauge("service_groups", "Conversation groups.", float64(service.Groups))
	f.gauge("service_ready_groups", "Groups that wait for a reader.", float64(service.Ready))
	f.gauge("service_limited_groups", "Groups that wait for a limit on deliveries.", float64(service.Limited))
	f.gauge("service_locked_groups", "Groups that a transaction holds.", float64(service.Locked))
	f.gauge("service_retrying_groups", "Groups that wait out a retry delay.", float64(service.Retrying))
	f.gauge("service_parked_groups", "Groups that wait for an operator.", float64(service.Parked))
	f.gauge("service_endpoints", "Sides of dialogs that have not ended.", float64(service.Endpoints))
	f.gauge("service_stale_dialogs", "Dialogs that have waited over an hour for the service to end its side.",
		float64(half.UnderDay+half.Older))
	f.gauge("service_dead_letters", "Dead letters.", float64(service.DeadLetters))
}

func (f figures) gauge(name, help string, value float64) {
	f.send(prometheus.GaugeValue, name, help, value)
}

func (f figures) counter(name, help string, value float64) {
	f.send(prometheus.CounterValue, name, help, value)
}

func (f figures) send(kind prometheus.ValueType, name, help string, value float64) {
	description := f.describe(name, help)
	metric, err := prometheus.NewConstMetric(description, kind, value)
	f.deliver(description, metric, err)
}

func (f figures) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("parley_"+name, help, nil, f.labels)
}

func (f figures) deliver(description *prometheus.Desc, metric prometheus.Metric, err error) {
	if err != nil {
		metric = prometheus.NewInvalidMetric(description, err)
	}
	f.to <- metric
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func clockGap(status *messages.Status) float64 {
	if status.Clock == nil {
		return 0
	}
	return status.Time.Sub(status.Clock.HostTime).Seconds()
}
