package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages"
)

const (
	pullMessages = 4096
	// pullWait is how long a pull listens before it is checked that its consumer is still there.
	pullWait = time.Second
	// pullGrace is how late the server may be in ending a pull.
	pullGrace = time.Second
)

var errLostDelivery = errors.New("a delivery was lost on the way; reading again")

// delivery is a stored message, as a consumer delivered it.
type delivery struct {
	*nats.Msg
	sequence uint64
	storedAt time.Time
}

// puller reads a new or reset consumer, in order and without a gap. The library's Fetch would not
// do: it takes an empty message with a Status header for the server's own, and hides refusals.
type puller struct {
	stream   *stream
	consumer jetstream.Consumer
	inbox    *nats.Subscription
	// arrivals is a channel since NextMsg takes a stored message with Status 503 for an error.
	arrivals chan *nats.Msg
	batch    int

	// pulls numbers the pulls, and replyTo is the reply subject of the one under way, if any.
	pulls        int
	replyTo      string
	messagesLeft int
	bytesLeft    int
	// oversize tells that the next message is larger than a pull may be. holdsOversize tells that such a message
	// has been pulled, and may still be in memory.
	oversize, holdsOversize bool
	askedBytes              int

	delivered uint64
	// pending is how many more messages the consumer had at its last report.
	pending uint64
}

func newPuller(from *stream, consumer jetstream.Consumer) (*puller, error) {
	info := consumer.CachedInfo()
	p := &puller{stream: from, consumer: consumer, batch: pullMessages, pending: info.NumPending}
	if limit := info.Config.MaxRequestBatch; limit > 0 {
		p.batch = min(p.batch, limit)
	}
	// The end of the last pull may come before the messages and the end of this one.
	p.arrivals = make(chan *nats.Msg, p.batch+2)
	var err error
	p.inbox, err = from.conn.ChanSubscribe(from.conn.NewInbox()+".*", p.arrivals)
	return p, err
}

func (p *puller) name() string { return p.consumer.CachedInfo().Name }

func (p *puller) close() {
	_ = p.inbox.Unsubscribe() // It fails only on a closed connection.
	p.leaveOversize()
}

func (p *puller) leaveOversize() {
	if p.holdsOversize {
		p.holdsOversize = false
		p.stream.pulls.leaveOversize()
	}
}

// next returns the messages that have come, once there is one, or none after a while.
func (p *puller) next(ctx context.Context) (deliveries []delivery, _ error) {
	for len(deliveries) == 0 || len(deliveries) < messages.SweepStep && len(p.arrivals) > 0 {
		if p.replyTo == "" {
			if err := p.pull(ctx); err != nil {
				return nil, err
			}
		}
		message, err := p.await(ctx)
		if err != nil {
			return nil, err
		}
		// Only a reply subject marks a stored message, since that can have any headers.
		if message.Reply != "" {
			delivered, err := p.accept(message)
			if err != nil {
				return nil, err
			}
			deliveries = append(deliveries, delivered)
			continue
		}
		expired, err := p.endPull(message)
		if err != nil {
			return nil, err
		}
		if expired && len(deliveries) == 0 {
			return nil, p.check(ctx)
		}
	}
	return deliveries, nil
}

func (p *puller) pull(ctx context.Context) error {
	p.leaveOversize()
	p.askedBytes = p.stream.pulls.pullBytes()
	request := server.JSApiConsumerGetNextRequest{Expires: pullWait, Batch: p.batch, MaxBytes: p.askedBytes}
	if p.oversize {
		if err := p.stream.pulls.enterOversize(ctx); err != nil {
			return err
		}
		p.holdsOversize = true
		request.Batch = 1
		request.MaxBytes = 0
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return err
	}
	p.pulls++
	p.replyTo = strings.TrimSuffix(p.inbox.Subject, "*") + strconv.Itoa(p.pulls)
	p.messagesLeft = request.Batch
	p.bytesLeft = request.MaxBytes
	p.oversize = false
	return p.stream.conn.PublishRequest(p.stream.apiSubject("CONSUMER.MSG.NEXT")+"."+p.name(), p.replyTo, encoded)
}

func (p *puller) await(ctx context.Context) (*nats.Msg, error) {
	if len(p.arrivals) > 0 {
		return <-p.arrivals, nil
	}
	select {
	case message := <-p.arrivals:
		return message, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(pullWait + pullGrace):
	}
	// On a slow link, the answer to this comes behind a message that is still on its way.
	err := p.check(ctx)
	switch {
	case len(p.arrivals) > 0:
		return <-p.arrivals, nil
	case err != nil:
		return nil, err
	}
	return nil, fmt.Errorf("a pull got no answer: %w", nats.ErrTimeout)
}

func (p *puller) accept(message *nats.Msg) (delivery, error) {
	metadata, err := message.Metadata()
	if err != nil {
		return delivery{}, err
	}
	p.delivered++
	if metadata.Sequence.Consumer != p.delivered || metadata.NumDelivered > 1 {
		return delivery{}, errLostDelivery
	}
	p.pending = metadata.NumPending
	p.messagesLeft--
	p.bytesLeft -= message.Size()
	if p.messagesLeft == 0 || p.bytesLeft <= 0 {
		p.replyTo = ""
	}
	return delivery{Msg: message, sequence: metadata.Sequence.Stream, storedAt: metadata.Timestamp}, nil
}

// endPull reads the status with which the server ends a pull.
func (p *puller) endPull(status *nats.Msg) (expired bool, _ error) {
	if status.Subject != p.replyTo {
		return false, nil
	}
	p.replyTo = ""
	code := status.Header.Get("Status")
	description := status.Header.Get("Description")
	switch {
	case code == "408":
		return true, nil
	case code == "503":
		return false, errors.New("its consumer is gone, or has no leader")
	case description == "Message Size Exceeds MaxBytes":
		p.oversize = p.bytesLeft == p.askedBytes
		return false, nil
	}
	return false, fmt.Errorf("the server refused a pull: %s %s", code, description)
}

// check makes sure that a silent consumer is healthy, and just has no messages.
func (p *puller) check(ctx context.Context) error {
	info, err := p.consumer.Info(ctx)
	switch {
	case err != nil:
		return err
	case info.Paused:
		return fmt.Errorf("its consumer %s has been paused; resume it", info.Name)
	case info.Delivered.Consumer != p.delivered:
		return errLostDelivery
	}
	p.pending = info.NumPending
	return nil
}

// drain passes on what the consumer has, until there is no more or visit has had enough.
func (p *puller) drain(ctx context.Context, visit func([]delivery) (more bool, _ error)) error {
	for p.pending > 0 {
		deliveries, err := p.next(ctx)
		if err != nil || len(deliveries) == 0 {
			return err
		}
		more, err := visit(deliveries)
		if err != nil || !more {
			return err
		}
	}
	return nil
}
