package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"github.com/parley/parley/actors/internal/core/catalog"
)

const (
	// traceWait is how long the servers have to tell where a message would go.
	traceWait = 2 * time.Second
	// longOutage is how long a stream must keep a message for a sink to count on finding it after a crash.
	longOutage = 24 * time.Hour
)

// target is a stream that takes some of a sink's subjects.
type target struct {
	*stream
	// checked is the sequence up to which the sink knows what the stream holds.
	checked uint64
	// upToDate is false while the stream may hold, beyond checked, a message that still waits in the outbox.
	upToDate bool
	// foundBy is the subject that last led here, and empty after a failure.
	foundBy string
	// clockOffset is how far the broker's clock is ahead of this host's.
	clockOffset time.Duration

	// settled is false while a publish of unknown fate may still be on its way.
	settled bool
	pace    pace

	hasOtherWriters bool
	races           int
	racingSince     time.Time
}

// invalidate has the stream looked up and read again before the next publish.
func (t *target) invalidate() {
	t.upToDate = false
	t.foundBy = ""
	t.pace.size = 1
}

func (t *target) takes(subject string) bool {
	return t.foundBy == subject || t.foundBy != "" && catalog.Covers(t.info.Config.Subjects, subject)
}

// renames reports whether the stream may store a message under another subject than it was sent to.
func (t *target) renames() bool {
	return t.info.Config.SubjectTransform != nil || !catalog.Covers(t.info.Config.Subjects, t.foundBy)
}

// isReplicated also holds for a stream that is set to one replica, while it is being scaled or moved.
func (t *target) isReplicated() bool {
	cluster := t.info.Cluster
	return t.info.Config.Replicas > 1 || cluster != nil && len(cluster.Replicas) > 0
}

// keepsMessages reports whether the stream will still hold the sink's newest message after an outage.
// Others may publish meanwhile, so any limit that drops old messages could drop that one.
func (t *target) keepsMessages() bool {
	config := &t.info.Config
	expires := config.MaxAge > 0 && config.MaxAge < longOutage
	dropsOldest := (config.MaxMsgs > 0 || config.MaxBytes > 0) && config.Discard == jetstream.DiscardOld
	replaces := config.MaxMsgsPerSubject > 0 && !config.DiscardNewPerSubject
	return config.Storage == jetstream.FileStorage && !t.removesOnAck() && !expires && !dropsOldest && !replaces
}

// storedUnder returns the subjects that a sink's messages have in the stream.
func (t *target) storedUnder(sink string) string {
	if t.renames() {
		return allSubjects
	}
	return sink
}

// targetOf finds the stream before anything is published, since plain subscribers would get every
// attempt, and hide that there is none.
func (s *sink) targetOf(ctx context.Context, subject string) (*target, error) {
	for _, known := range s.targets {
		if known.takes(subject) {
			return known, nil
		}
	}
	name, err := s.findStream(ctx, subject)
	if err != nil {
		return nil, err
	}
	if s.targets[name] == nil {
		opened, err := s.openStream(ctx, name)
		if name.domain == "" && (errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, errNoJetStream)) {
			return nil, fmt.Errorf("stream %s takes subject %q, but is out of reach: it must be in the broker's "+
				"account, and behind a leaf node its JetStream needs a domain", name.name, subject)
		}
		if err != nil {
			return nil, fmt.Errorf("open stream %s: %w", name.name, err)
		}
		s.targets[name] = &target{stream: opened}
	}
	s.targets[name].foundBy = subject
	return s.targets[name], nil
}

// reopen forgets what was checked if the stream has been made anew or set back.
func (s *sink) reopen(ctx context.Context, to *target) error {
	opened, err := s.openStream(ctx, to.streamName)
	if err != nil {
		return err
	}
	if opened.created() != to.created() || opened.info.State.LastSeq < to.checked {
		to.checked = 0
	}
	to.stream = opened
	return nil
}

func (r *Relay) findStream(ctx context.Context, subject string) (streamName, error) {
	api, err := r.jetStream("")
	if err != nil {
		return streamName{}, err
	}
	local, err := api.StreamNameBySubject(ctx, subject)
	err = explainAbsence("", err)
	if !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, errNoJetStream) {
		return streamName{name: local}, err
	}
	if traced, found := r.traceStream(ctx, subject); found {
		return traced, nil
	}
	if errors.Is(err, errNoJetStream) {
		return streamName{}, fmt.Errorf("no stream takes subject %q: %w", subject, err)
	}
	return streamName{}, fmt.Errorf("no stream takes subject %q; make one", subject)
}

// traceStream finds a stream in another domain, or behind a mapping. It sends a trace, which is
// delivered to nobody, and each server on its way tells what it would have done.
func (r *Relay) traceStream(ctx context.Context, subject string) (_ streamName, found bool) {
	// An older server would deliver the trace.
	if semver.Compare("v"+r.Conn.ConnectedServerVersion(), "v2.11.0") < 0 {
		return streamName{}, false
	}
	reports, err := r.Conn.SubscribeSync(r.Conn.NewInbox())
	if err != nil {
		return streamName{}, false
	}
	defer func() { _ = reports.Unsubscribe() }()
	header := nats.Header{server.MsgTraceDest: {reports.Subject}, server.MsgTraceOnly: {"true"}}
	if r.Conn.PublishMsg(&nats.Msg{Subject: subject, Header: header}) != nil {
		return streamName{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, traceWait)
	defer cancel()
	// Each report tells how many more servers the trace went to.
	for awaited := 1; awaited > 0; awaited-- {
		answer, err := reports.NextMsgWithContext(ctx)
		var report server.MsgTraceEvent
		if err != nil || json.Unmarshal(answer.Data, &report) != nil {
			break
		}
		if taken := report.JetStream(); taken != nil {
			return streamName{report.Server.Domain, taken.Stream}, true
		}
		awaited += report.Hops
	}
	return streamName{}, false
}
