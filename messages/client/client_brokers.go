package client

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/parley/parley/messages"
)

// locateInterval is how long a receive goes by what it knows of its service's brokers.
const locateInterval = 2 * time.Second

// Broker returns the name of the broker that the client has entered.
func (c *Client) Broker() string { return c.link.broker }

// At returns a client like this one that talks to one broker alone, as [WithOneBroker] makes it. It is
// closed with this one. Its handles and groups are as that broker has them, but its transactions' tokens
// work with this client too.
func (c *Client) At(broker string) *Client {
	return c.siblings.at(broker, c.link, func(option Option) *Client {
		sibling := New(c.link.conn, c.name, option)
		sibling.partly = c.partly
		if broker == c.link.broker {
			sibling.link.roamer = c.link.roamer
		}
		sibling.link.marksTokens = broker != c.link.broker
		return sibling
	})
}

// Brokers asks where the client's service lives. It needs only the service's own permissions.
func (c *Client) Brokers(ctx context.Context) ([]string, error) {
	if c.invalid != nil {
		return nil, c.invalid
	}
	if c.link.oneBroker {
		return []string{c.link.broker}, nil
	}
	reply, err := askAny(ctx, c.link, func(ctx context.Context, broker string) (*messages.BatchReply, error) {
		return ask[messages.BatchReply](ctx, c.via(broker), messages.VerbBatch, struct{}{}, reading)
	})
	if err != nil {
		return nil, err
	}
	c.link.learn(reply.Brokers)
	c.locatedAt.Store(time.Now().UnixNano())
	return slices.Clone(c.link.placement().all()), nil
}

// locateOnce asks where the service lives, unless that is known.
func (c *Client) locateOnce(ctx context.Context) error {
	if c.link.oneBroker || c.link.brokers.Load() != nil {
		return nil
	}
	_, err := c.Brokers(ctx)
	if errors.Is(err, messages.Forbidden) {
		// A user who has a right to some verbs only still reaches the broker entered.
		c.link.learn(nil)
		c.locatedAt.Store(math.MaxInt64)
		return nil
	}
	return err
}

// locate returns what is known, and asks meanwhile if that is old.
func (c *Client) locate(ctx context.Context) (placement, error) {
	if err := c.locateOnce(ctx); err != nil {
		return placement{}, err
	}
	now := time.Now().UnixNano()
	last := c.locatedAt.Load()
	if now-last > int64(locateInterval) && c.locatedAt.CompareAndSwap(last, now) {
		go func() {
			ctx, cancel := context.WithTimeout(c.open, replyPatience)
			defer cancel()
			_, _ = c.Brokers(ctx) // What is known stands.
		}()
	}
	return c.link.placement(), nil
}

func (c *Client) route(verb messages.Verb) (*link, string) { return c.link, c.subject(verb) }

func (c *Client) via(broker string) *Client {
	if broker == c.link.broker {
		return c
	}
	return c.At(broker)
}

// address returns the broker for a request, and takes the marks off its names.
func (c *Client) address(ctx context.Context, request *messages.Request) (string, error) {
	isLocated := c.link.oneBroker || c.link.brokers.Load() != nil
	if !isLocated && dealsInGeneratedNames(request) {
		if err := c.locateOnce(ctx); err != nil {
			return "", err
		}
	}
	p := c.link.placement()
	named := namesIn(request, p.home)
	switch {
	case p.isSpread && named.unmarked != "":
		const rule = "service %s is on several brokers, which each have a %s; add the right one, as in %s"
		return "", messages.BadRequest.Errorf(rule,
			messages.Quote(c.name), messages.Quote(named.unmarked), messages.Quote(JoinName(named.unmarked, p.home)))
	case named.other != "":
		const rule = "the request names things of the brokers %s and %s, but a commit stays on one"
		return "", messages.BadRequest.Errorf(rule, named.broker, named.other)
	case named.isMarked && isLocated && !slices.Contains(p.all(), named.broker):
		// It is refused there, like any name that the broker has not made.
		return p.home, nil
	case named.isMarked:
		*request = withoutMarks(request)
		return named.broker, nil
	case named.broker != "":
		return named.broker, nil
	case named.group != "":
		broker, _ := p.brokerOf(named.group)
		return broker, nil
	default:
		return p.home, nil
	}
}

// request sends one to the broker that holds what it names.
func (c *Client) request(ctx context.Context, request messages.Request) (messages.Reply, error) {
	addressed := request
	broker, err := c.address(ctx, &addressed)
	if err != nil {
		return messages.Reply{}, err
	}
	reply, err := c.via(broker).send(ctx, addressed)
	return c.follow(ctx, &request, outcome{broker, reply, err})
}

// outcome is what one broker made of a request.
type outcome struct {
	broker string
	reply  messages.Reply
	err    error
}

// follow takes a request on to another broker if its refusal calls for that.
func (c *Client) follow(ctx context.Context, request *messages.Request, got outcome) (messages.Reply, error) {
	if c.link.marksTokens {
		markTokens(got.broker, got.reply.Deliveries)
	}
	if c.link.oneBroker || got.err == nil && got.broker == c.link.broker && !c.link.placement().isSpread {
		return got.reply, got.err
	}
	if c.link.learnFrom(got.err) {
		addressed := *request
		broker, err := c.address(ctx, &addressed)
		if err == nil && broker != got.broker {
			got = c.sendTo(ctx, broker, addressed)
		}
	}
	if errors.Is(got.err, messages.UnknownHandle) && namesIn(request, c.link.broker).isOnlyByHandle() {
		got = c.search(ctx, request, got)
	}
	p := c.link.placement()
	p.markReply(got.broker, &got.reply)
	return got.reply, p.blame(got.broker, got.err)
}

func (c *Client) sendTo(ctx context.Context, broker string, request messages.Request) outcome {
	reply, err := c.via(broker).send(ctx, request)
	return outcome{broker, reply, err}
}

// search looks for the broker of a handle that its caller chose, which tells nothing of where it is. It
// asks one at a time, since two may have the same, and last those that were away.
func (c *Client) search(ctx context.Context, request *messages.Request, first outcome) outcome {
	p, err := c.locate(ctx)
	if err != nil {
		return outcome{broker: first.broker, err: err}
	}
	var away []string
	for _, broker := range p.brokers {
		if broker == first.broker {
			continue
		}
		got := c.sendTo(impatiently(ctx), broker, *request)
		if isAway(ctx, got.err) {
			away = append(away, broker)
		} else if !errors.Is(got.err, messages.UnknownHandle) {
			return got
		}
	}
	for _, broker := range away {
		if got := c.sendTo(ctx, broker, *request); !errors.Is(got.err, messages.UnknownHandle) {
			return got
		}
	}
	return first
}
