package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/messages"
)

// awayAfter is how long one of several brokers may be silent before the others go first.
const awayAfter = 3 * time.Second

var errSilent = fmt.Errorf("%w within %s", ErrNoBroker, awayAfter)

// BrokerError is the failure of a request that went to a broker which the caller did not name.
type BrokerError struct {
	Broker string
	Err    error
	// Elsewhere counts what a command has changed on the service's other brokers.
	Elsewhere int
}

func (e *BrokerError) Error() string {
	if e.Elsewhere > 0 {
		return fmt.Sprintf("at broker %s: %v; the other brokers have changed %d", e.Broker, e.Err, e.Elsewhere)
	}
	return fmt.Sprintf("at broker %s: %v", e.Broker, e.Err)
}

// Unwrap returns Err.
func (e *BrokerError) Unwrap() error { return e.Err }

// isAway reports whether a request has failed, with no effect, for want of its broker.
func isAway(ctx context.Context, err error) bool {
	return errors.Is(err, ErrNoBroker) && !errors.Is(err, ErrOutcomeUnknown) && ctx.Err() == nil
}

type impatientKey struct{}

// impatiently is [WithoutWaiting] for the requests under one context.
func impatiently(ctx context.Context) context.Context {
	return context.WithValue(ctx, impatientKey{}, true)
}

// briefly also gives up on a broker that is silent, as one behind a cut link is.
func briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(impatiently(ctx), awayAfter, errSilent)
}

// siblings are the counterparts of a client at each broker, made on first use.
type siblings[T interface{ Close() }] struct {
	mutex    sync.Mutex
	byBroker map[string]T
	closed   bool
}

func (s *siblings[T]) at(broker string, from *link, create func(Option) T) T {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	sibling, exists := s.byBroker[broker]
	if exists {
		return sibling
	}
	sibling = create(func(own *settings) {
		*own = from.settings
		own.broker = broker
		own.oneBroker = true
	})
	if s.closed {
		sibling.Close()
	}
	if s.byBroker == nil {
		s.byBroker = map[string]T{}
	}
	s.byBroker[broker] = sibling
	return sibling
}

func (s *siblings[T]) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	var closing sync.WaitGroup
	for _, sibling := range s.byBroker {
		closing.Go(sibling.Close)
	}
	closing.Wait()
}

// locator keeps what a link has learned of where its name lives.
type locator struct {
	brokers atomic.Pointer[[]string]
	// informant is the broker that last answered, and is asked first.
	informant atomic.Pointer[string]
}

func (l *link) learn(brokers []string) { l.brokers.Store(&brokers) }

// learnFrom reports whether an error is a refusal that tells where the name lives.
func (l *link) learnFrom(err error) bool {
	refusal, isRefusal := errors.AsType[*messages.Error](err)
	if l.oneBroker || !isRefusal || refusal.Code != messages.WrongBroker || len(refusal.Brokers) == 0 {
		return false
	}
	l.learn(refusal.Brokers)
	return true
}

// placement is as far as known. At first, that is the broker entered.
func (l *link) placement() placement {
	if known := l.brokers.Load(); known != nil {
		return place(l.broker, *known)
	}
	return place(l.broker, nil)
}

// informants are the brokers that may know where a service lives.
func (l *link) informants() []string {
	var all []string
	if last := l.informant.Load(); last != nil {
		all = append(all, *last)
	}
	for _, broker := range slices.Concat([]string{l.broker}, l.placement().brokers, l.fallbacks) {
		if !slices.Contains(all, broker) {
			all = append(all, broker)
		}
	}
	return all
}

// askAny puts a question that changes nothing to one informant after another, until one is there.
func askAny[Answer any](
	ctx context.Context, l *link, ask func(context.Context, string) (Answer, error),
) (Answer, error) {
	informants := l.informants()
	if len(informants) == 1 {
		return ask(ctx, informants[0])
	}
	for round := 0; ; round++ {
		broker := informants[round%len(informants)]
		asking, cancel := briefly(ctx)
		answer, err := ask(asking, broker)
		cancel()
		isLast := (round+1)%len(informants) == 0
		switch {
		case !isAway(ctx, err):
			l.informant.Store(&broker)
			return answer, err
		case isLast && l.impatient:
			return answer, err
		case isLast:
			pause(ctx, lastPause)
		}
	}
}

func pause(ctx context.Context, span time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(span):
	}
}
