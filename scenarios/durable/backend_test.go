package durable

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"sync"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
)

const (
	soldOut       = "sold out"
	unshippable   = "unshippable"
	declinedCents = 666
)

// request is one execution of a step.
type request struct {
	Step, Key, What string
	Run             string
	// NextRecord is that of the turn's delivery: all records before it were on disk when the step ran.
	NextRecord uint64
}

type response struct {
	Result string
	// Code is that of a refusal, and Lost tells that the answer is lost after the effect.
	Code int64
	Lost bool
}

// gateway stands for the world outside. It honours idempotency keys, and keeps every request.
type gateway struct {
	// losesOneIn is the share of first answers that are lost, if it is not 0.
	losesOneIn uint32
	// heard, if set, is called after each request.
	heard func()

	mutex    sync.Mutex
	answers  map[string]response
	requests map[string][]request
	// effects has, for each run, the requests that took effect.
	effects map[string][]request
}

func newGateway() *gateway {
	return &gateway{answers: map[string]response{}, requests: map[string][]request{}, effects: map[string][]request{}}
}

func (g *gateway) answer(r request) response {
	if g.heard != nil {
		defer g.heard()
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.requests[r.Run] = append(g.requests[r.Run], r)
	if known, found := g.answers[r.Key]; found {
		return known
	}
	answer := response{Result: r.Step + "-" + r.Key}
	switch r.Step + " " + r.What {
	case "reserve " + soldOut, "ship " + unshippable, "charge " + strconv.Itoa(declinedCents):
		answer = response{Code: 422}
	default:
		g.effects[r.Run] = append(g.effects[r.Run], r)
	}
	g.answers[r.Key] = answer
	answer.Lost = g.losesOneIn > 0 && crc32.ChecksumIEEE([]byte(r.Run+r.Step))%g.losesOneIn == 0
	return answer
}

func (g *gateway) stepsWithEffect(run string) (steps []string) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for _, effect := range g.effects[run] {
		steps = append(steps, effect.Step)
	}
	return steps
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked request
	if json.NewDecoder(r.Body).Decode(&asked) == nil {
		_ = json.NewEncoder(w).Encode(g.answer(asked)) // The worker may have been killed.
	}
}

// backend is an orders.Backend that sends its requests to a gateway.
type backend func(ctx context.Context, r request) (response, error)

func (g *gateway) direct() backend {
	return func(_ context.Context, r request) (response, error) { return g.answer(r), nil }
}

func overHTTP(url string) backend {
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: worker.DefaultMaxReaders}}
	return func(ctx context.Context, r request) (answer response, err error) {
		body, _ := json.Marshal(r)
		posted, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return answer, err
		}
		reply, err := web.Do(posted)
		if err != nil {
			return answer, err
		}
		defer func() { _ = reply.Body.Close() }()
		err = json.NewDecoder(reply.Body).Decode(&answer)
		return answer, err
	}
}

type turnKey struct{}

// telling lets a backend know the turn that it is called in.
func telling(handler worker.Handler) worker.Handler {
	return worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		return handler.Handle(context.WithValue(ctx, turnKey{}, tx), tx)
	})
}

func (b backend) ask(ctx context.Context, step, key, what string) (string, error) {
	tx, _ := ctx.Value(turnKey{}).(*worker.Tx)
	asked := request{Step: step, Key: key, What: what, Run: tx.Group(), NextRecord: tx.Delivery.NextRecord}
	answer, err := b(ctx, asked)
	switch {
	case err != nil:
		return "", err
	case answer.Lost:
		return "", errors.New("the answer is lost")
	case answer.Code != 0:
		return "", durable.Fail(answer.Code, "refused")
	}
	return answer.Result, nil
}

func (b backend) do(ctx context.Context, step, key, what string) error {
	_, err := b.ask(ctx, step, key, what)
	return err
}

func (b backend) Reserve(ctx context.Context, key, _, sku string) error {
	return b.do(ctx, "reserve", key, sku)
}
func (b backend) Release(ctx context.Context, key, _ string) error {
	return b.do(ctx, "release", key, "")
}
func (b backend) Refund(ctx context.Context, key, _ string) error {
	return b.do(ctx, "refund", key, "")
}

func (b backend) Confirm(ctx context.Context, key, _, payment string) error {
	return b.do(ctx, "confirm", key, payment)
}

func (b backend) Charge(ctx context.Context, key, _ string, cents int) (string, error) {
	return b.ask(ctx, "charge", key, fmt.Sprint(cents))
}

func (b backend) Ship(ctx context.Context, key, _, sku string) (string, error) {
	return b.ask(ctx, "ship", key, sku)
}

func (b backend) Recall(ctx context.Context, key, _ string) error {
	return b.do(ctx, "recall", key, "")
}
