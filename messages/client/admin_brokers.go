package client

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/parley/parley/messages"
)

// Broker returns the name of the broker that the client has entered.
func (a *Admin) Broker() string { return a.link.broker }

// At returns a client like this one that talks to one broker alone, as [WithOneBroker] makes it. It is
// closed with this one.
func (a *Admin) At(broker string) *Admin {
	return a.siblings.at(broker, a.link, func(option Option) *Admin { return NewAdmin(a.link.conn, option) })
}

// Brokers returns those that hold a service or, if one is named, its group.
func (a *Admin) Brokers(ctx context.Context, service, group string) ([]string, error) {
	p, err := a.locate(ctx, service)
	if err != nil {
		return nil, err
	}
	return p.narrow(&group).all(), nil
}

func (a *Admin) via(broker string) *Admin {
	if broker == a.link.broker {
		return a
	}
	return a.At(broker)
}

// lookUp asks any broker a question about the catalog. It is asked anew each time, so that no command goes
// by an old one. Without an answer, the command is for the broker entered, which gives any refusal.
func lookUp[Reply, Query any](ctx context.Context, a *Admin, verb messages.Verb, query Query) (*Reply, error) {
	found, err := askAny(ctx, a.link, func(ctx context.Context, broker string) (*Reply, error) {
		return ask[Reply](ctx, a.via(broker), verb, query, reading)
	})
	if refusal, isRefusal := errors.AsType[*messages.Error](err); isRefusal && !refusal.Code.Retryable() {
		return new(Reply), nil
	}
	return found, err
}

func (a *Admin) locate(ctx context.Context, service string) (placement, error) {
	here := place(a.link.broker, nil)
	if a.link.oneBroker || service == "" {
		return here, nil
	}
	status, err := lookUp[messages.Status](ctx, a, messages.VerbStatus, messages.StatusQuery{Service: service})
	if err != nil || len(status.Services) == 0 {
		return here, err
	}
	return place(a.link.broker, status.Services[0].Brokers), nil
}

// locateLetters adds the broker entered, which keeps what it could not deliver to the service. An id
// means something on one broker only, so a filter with ids is for the one entered.
func (a *Admin) locateLetters(ctx context.Context, filter *messages.DeadFilter) (placement, error) {
	if len(filter.IDs) > 0 {
		return place(a.link.broker, nil), nil
	}
	p, err := a.locate(ctx, filter.Service)
	if messages.IsGenerated(filter.Group) {
		return p.narrow(&filter.Group), err
	}
	if len(p.brokers) > 0 && !slices.Contains(p.brokers, p.entry) {
		p.brokers = append(p.brokers, p.entry)
	}
	return p, err
}

// atSchedule returns the client for the broker that runs a schedule.
func (a *Admin) atSchedule(ctx context.Context, name string) (*Admin, error) {
	if a.link.oneBroker || name == "" {
		return a, nil
	}
	type runners struct {
		Schedules map[string]struct {
			Broker string `json:"broker"`
		} `json:"schedules"`
	}
	found, err := lookUp[runners](ctx, a, messages.VerbCatalog, messages.CatalogQuery{})
	if err != nil || found.Schedules[name].Broker == "" {
		return a, err
	}
	return a.via(found.Schedules[name].Broker), nil
}

// command is an operator's change, as each broker of a service gets it.
type command[Request any] struct {
	verb   messages.Verb
	kind   effect
	dryRun bool
	// page is the caller's, if the verb takes one.
	page    messages.Page
	request func(broker string, page messages.Page) Request
}

// same is the request of a command that is alike for all brokers.
func same[Request any](request Request) func(string, messages.Page) Request {
	return func(string, messages.Page) Request { return request }
}

// run adds up what the brokers did. If some fail, it returns that with their errors.
func (c command[Request]) run(ctx context.Context, a *Admin, p placement) (*messages.Affected, error) {
	brokers := p.all()
	if len(brokers) == 1 {
		affected, err := c.runAt(ctx, a, p, brokers[0], c.page)
		return affected, p.blame(brokers[0], err)
	}
	if c.page != (messages.Page{}) {
		return c.runPage(ctx, a, p)
	}
	parts := make([]*messages.Affected, len(brokers))
	failures := make([]error, len(brokers))
	var running sync.WaitGroup
	for i, broker := range brokers {
		running.Go(func() { parts[i], failures[i] = c.runAt(ctx, a, p, broker, c.page) })
	}
	running.Wait()
	total := addUp(parts)
	for i, failure := range failures {
		if failure == nil {
			continue
		}
		blamed := &BrokerError{Broker: brokers[i], Err: failure}
		if !c.dryRun {
			blamed.Elsewhere = total.Count
		}
		failures[i] = blamed
	}
	return total, errors.Join(failures...)
}

func (c command[Request]) runAt(
	ctx context.Context, a *Admin, p placement, broker string, page messages.Page,
) (*messages.Affected, error) {
	request := c.request(broker, page)
	affected, err := ask[messages.Affected](ctx, a.via(broker), c.verb, request, c.kind.orTrial(c.dryRun))
	if err != nil {
		return nil, err
	}
	for i := range affected.Sample {
		p.mark(broker, &affected.Sample[i])
	}
	return affected, nil
}

// runPage takes one broker after another, a page of one at a time.
func (c command[Request]) runPage(ctx context.Context, a *Admin, p placement) (*messages.Affected, error) {
	step := func(asking context.Context, broker string, page messages.Page) (brokerPage[*messages.Affected], error) {
		// A change must not be given up half way, so only a question finds out whether its broker is away.
		if page.After == "" {
			_, err := a.via(broker).Status(asking, messages.StatusQuery{Page: messages.Page{Limit: 1}})
			if isAway(ctx, err) {
				return brokerPage[*messages.Affected]{}, err
			}
		}
		affected, err := c.runAt(ctx, a, p, broker, messages.Page{Limit: c.page.Limit, After: page.After})
		if err != nil {
			return brokerPage[*messages.Affected]{}, err
		}
		return brokerPage[*messages.Affected]{[]*messages.Affected{affected}, page.Limit, affected.Next}, nil
	}
	parts, paged, err := lister[*messages.Affected](step).inTurn(ctx, p, c.page)
	if err != nil {
		return nil, err
	}
	total := addUp(parts)
	total.Paged = paged
	return total, nil
}

// addUp leaves out the position if there are several parts, since each is of another journal.
func addUp(parts []*messages.Affected) *messages.Affected {
	total := &messages.Affected{}
	for _, part := range parts {
		if part == nil {
			continue
		}
		if len(parts) == 1 {
			total.Position = part.Position
		}
		total.Count += part.Count
		total.Locked += part.Locked
		total.Unread += part.Unread
		room := messages.DefaultPage - len(total.Sample)
		total.Sample = append(total.Sample, part.Sample[:min(room, len(part.Sample))]...)
	}
	return total
}
