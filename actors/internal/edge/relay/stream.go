package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/persistence"
)

// consumerLifetime is how long the server keeps the ephemeral consumer of a broker that died.
const consumerLifetime = time.Minute

// streamName tells a stream from all others. The empty domain is that of the broker's own server.
type streamName struct{ domain, name string }

// stream is a stream as it was when it was opened.
type stream struct {
	streamName
	conn     *nats.Conn
	api      jetstream.JetStream
	handle   jetstream.Stream
	info     *jetstream.StreamInfo
	openedAt time.Time
	// owner is the description of this broker's consumers.
	owner string
	pulls *pullShare
}

// jetStream returns a domain's API, whose calls time out by themselves.
func (r *Relay) jetStream(domain string) (jetstream.JetStream, error) {
	timeout := jetstream.WithDefaultTimeout(requestTimeout)
	if domain == "" {
		return jetstream.New(r.Conn, timeout)
	}
	return jetstream.NewWithDomain(r.Conn, domain, timeout)
}

func (r *Relay) openStream(ctx context.Context, name streamName) (*stream, error) {
	api, err := r.jetStream(name.domain)
	if err != nil {
		return nil, err
	}
	handle, err := api.Stream(ctx, name.name)
	if err != nil {
		return nil, explainAbsence(name.domain, err)
	}
	opened := &stream{streamName: name, conn: r.Conn, api: api, handle: handle, info: handle.CachedInfo()}
	opened.owner = "Parley broker " + r.Broker
	opened.openedAt = time.Now()
	opened.pulls = r.pulls
	return opened, persistence.CheckLed(opened.info)
}

var errNoJetStream = errors.New("the broker's NATS, or its account there, has no JetStream")

// explainAbsence gives a clearer error for a request that failed because no JetStream is there.
func explainAbsence(domain string, err error) error {
	absent := errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) ||
		errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
	switch {
	case !absent:
		return err
	case domain == "":
		return fmt.Errorf("%w; enable it", errNoJetStream)
	}
	return fmt.Errorf("no JetStream answers in domain %q; check that name, and the leaf node's connection", domain)
}

// explainSilence adds to a timeout what the connection was last denied, since NATS answers a
// request that it denies with nothing.
func (r *Relay) explainSilence(err error) error {
	silent := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout)
	denial := r.Conn.LastError()
	if silent && errors.Is(denial, nats.ErrPermissionViolation) {
		return fmt.Errorf("%w; the broker's NATS user last met: %w", err, denial)
	}
	return err
}

func isAPIError(err error, code server.ErrorIdentifier) bool {
	refusal, found := errors.AsType[*jetstream.APIError](err)
	return found && refusal.ErrorCode == jetstream.ErrorCode(code)
}

// apiSubject returns the subject of a request about this stream.
func (s *stream) apiSubject(verb string) string {
	if s.domain == "" {
		return jetstream.DefaultAPIPrefix + verb + "." + s.name
	}
	return "$JS." + s.domain + ".API." + verb + "." + s.name
}

func (s *stream) created() int64 { return s.info.Created.UnixNano() }

// removesOnAck reports whether this is a work-queue or interest stream.
func (s *stream) removesOnAck() bool { return s.info.Config.Retention != jetstream.LimitsPolicy }

// makeEphemeral makes a consumer that needs no acknowledgements, with a name that starts with prefix.
func (s *stream) makeEphemeral(
	ctx context.Context, prefix string, config jetstream.ConsumerConfig,
) (jetstream.Consumer, error) {
	config.Name = prefix + "_" + rand.Text()[:8]
	config.Description = s.owner
	config.AckPolicy = jetstream.AckNonePolicy
	config.MemoryStorage = true
	config.Replicas = 1
	config.InactiveThreshold = consumerLifetime
	if limit := s.info.Config.ConsumerLimits.InactiveThreshold; limit > 0 {
		config.InactiveThreshold = min(consumerLifetime, limit)
	}
	consumer, err := s.handle.CreateConsumer(ctx, config)
	if isAPIError(err, server.JSNoLimitsErr) {
		// The account has limits for each number of replicas, and none for one.
		config.Replicas = s.info.Config.Replicas
		return s.handle.CreateConsumer(ctx, config)
	}
	return consumer, err
}

// removeEphemeral also runs when the context has ended. If it fails, the consumer expires.
func (s *stream) removeEphemeral(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.handle.DeleteConsumer(ctx, name)
}

// removeLeftovers deletes the consumers with this prefix that a crash has left, since they count against a limit.
func (s *stream) removeLeftovers(ctx context.Context, prefix string) error {
	names := s.handle.ConsumerNames(ctx)
	for name := range names.Name() {
		if strings.HasPrefix(name, prefix+"_") {
			s.removeEphemeral(ctx, name)
		}
	}
	return names.Err()
}
