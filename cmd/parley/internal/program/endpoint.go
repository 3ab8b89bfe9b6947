package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/cmd/parley/internal/jsonlines"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/handler"
)

// An endpoint that takes no work is left alone for a while, or a backlog would be tried at full speed.
const (
	minPause = time.Second
	maxPause = time.Minute
)

// endpoint posts each turn to a handler that is served over HTTP.
type endpoint struct {
	config *Config
	// client keeps its connections open, and singleUse makes one for each request.
	client, singleUse *http.Client
	// suspects were sent on an open connection, just as the endpoint went down. It may have been stopping, or have
	// died of the message. On a connection of their own, only the second can happen again.
	suspects suspects
	lastTurn atomic.Uint64
}

// unavailableError is a failure that is not the message's: the endpoint is down or was named wrongly, or it asks
// for a pause.
type unavailableError struct {
	error
	pause time.Duration
}

// downError is [ErrCannotStart] in an endpoint's words.
type downError struct{ error }

func (downError) Is(target error) bool { return target == ErrCannotStart }

// CheckURL refuses one that no turn could be posted to. The error does not repeat it, as it may hold a password.
func CheckURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("must be an http:// or https:// address, such as http://localhost:3000/turns")
	}
	return nil
}

func newEndpoint(config *Config) *endpoint {
	standard, _ := http.DefaultTransport.(*http.Transport)
	transport := standard.Clone()
	// Messages go to the URL that was given, and nowhere else.
	transport.Proxy = nil
	transport.MaxIdleConns = config.MaxProcesses
	transport.MaxIdleConnsPerHost = config.MaxProcesses
	singleUse := transport.Clone()
	singleUse.DisableKeepAlives = true
	return &endpoint{config: config, client: newHTTPClient(transport), singleUse: newHTTPClient(singleUse)}
}

func newHTTPClient(transport *http.Transport) *http.Client {
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (e *endpoint) take(ctx context.Context, t *worker.Turn[opaque]) error {
	timed, cancel := e.config.limitTurn(ctx)
	defer cancel()
	slow := time.AfterFunc(SlowAnswer, func() {
		t.Logger().Warn("the endpoint has not answered yet; only --turn-timeout limits its time", "waited", SlowAnswer)
	})
	err := e.converse(timed, t)
	slow.Stop()
	unavailable, isUnavailable := errors.AsType[unavailableError](err)
	switch {
	case !isUnavailable:
		return err
	case e.config.MustBeUp:
		return downError{err}
	}
	select {
	case <-time.After(unavailable.pause):
	case <-ctx.Done():
	}
	return worker.NotForMe(err)
}

// converse posts the turn again after each command of shared state, with all results so far. So the handler keeps
// nothing between requests, and any copy of it can take the next.
func (e *endpoint) converse(ctx context.Context, t *worker.Turn[opaque]) error {
	turn := newTurn(e.lastTurn.Add(1), t.Tx, t.Message)
	for resultBytes := 0; ; {
		got, err := e.post(ctx, &turn)
		switch {
		case err != nil:
			return err
		case got.Shared == nil:
			e.suspects.remove(t.Message.ID)
			return got.apply(t.Tx, e.config.StateTTL)
		case len(turn.Shared) == maxCommands || resultBytes > jsonlines.MaxLineBytes:
			return fmt.Errorf(`a turn over HTTP may run %d commands of shared state, with %d bytes of values; `+
				`does the handler read their results in "shared"?`, maxCommands, jsonlines.MaxLineBytes)
		}
		result, err := t.SharedState(ctx, *got.Shared)
		if err != nil {
			return err
		}
		turn.Shared = append(turn.Shared, result)
		resultBytes += len(result.Value)
	}
}

func (e *endpoint) post(ctx context.Context, turn *handler.Turn) (*answer, error) {
	response, err := e.send(ctx, turn)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, jsonlines.MaxLineBytes+1))
	if err != nil {
		return nil, explainSilence(ctx, err, true)
	}
	if err := checkStatus(response, body); err != nil {
		return nil, err
	}
	if len(body) > jsonlines.MaxLineBytes {
		const text = "the endpoint's answer is too long; it may have at most %d bytes"
		return nil, fmt.Errorf(text, jsonlines.MaxLineBytes)
	}
	got, err := decodeResponse(body, turn.Turn)
	if err != nil {
		quoted := fmt.Errorf("%s: %w", messages.Quote(string(body)), err)
		return nil, fmt.Errorf("the endpoint gave no valid answer: %w", messages.Private(quoted))
	}
	return got, nil
}

// send returns once the response's headers have come.
func (e *endpoint) send(ctx context.Context, turn *handler.Turn) (*http.Response, error) {
	var isConnected, wasConnected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// This comes again if a connection that was kept open turns out to be dead.
		GetConn: func(string) { wasConnected.Store(isConnected.Swap(false)) },
		GotConn: func(httptrace.GotConnInfo) { isConnected.Store(true) },
	})
	request, err := e.newRequest(traced, turn)
	if err != nil {
		return nil, err
	}
	client := e.client
	if e.suspects.has(turn.Message.ID) {
		client = e.singleUse
	}
	response, err := client.Do(request)
	if err == nil {
		return response, nil
	}
	if wasConnected.Load() {
		e.suspects.add(turn.Message.ID)
	}
	if failure, isURLError := errors.AsType[*url.Error](err); isURLError {
		err = failure.Err // The rest repeats the URL, whose query may hold a key.
	}
	return nil, explainSilence(ctx, err, isConnected.Load())
}

func (e *endpoint) newRequest(ctx context.Context, turn *handler.Turn) (*http.Request, error) {
	body, err := messages.Encode(turn)
	if err != nil {
		return nil, fmt.Errorf("encode the turn: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.config.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "parley")
	for name, value := range turn.Trace.Headers() {
		// Any sender can write these, and one that HTTP cannot carry must not keep its message from the handler.
		if httpguts.ValidHeaderFieldValue(value) {
			request.Header.Set(name, value)
		}
	}
	if e.config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+e.config.Token)
	}
	// This is not sent. It lets net/http try again if the endpoint has just closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	return request, nil
}

func explainSilence(ctx context.Context, err error, connected bool) error {
	switch {
	case !connected:
		return unavailableError{fmt.Errorf("the endpoint cannot be reached: %w", err), minPause}
	case ctx.Err() != nil:
		return fmt.Errorf("the endpoint did not answer in time: %w", context.Cause(ctx))
	default:
		return fmt.Errorf("the endpoint gave no whole answer: %w", messages.Private(err))
	}
}

func checkStatus(response *http.Response, body []byte) error {
	const quotedBytes = 1024
	status := response.StatusCode
	summary := fmt.Sprintf("the endpoint answered %d %s", status, http.StatusText(status))
	switch {
	case status/100 == 2:
		return nil
	case status/100 == 3:
		return misdirected(summary, "redirects are not followed, so give --url the final address")
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return misdirected(summary, "check --url-token, and that the route asks for nothing else")
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return misdirected(summary, "check that --url names a route that takes POST")
	case status == http.StatusServiceUnavailable, status == http.StatusTooManyRequests:
		seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
		pause := min(max(minPause, time.Duration(seconds)*time.Second), maxPause)
		return unavailableError{errors.New(summary), pause}
	case len(body) == 0:
		return errors.New(summary)
	default:
		return fmt.Errorf("%s: %w", summary, messages.Private(errors.New(messages.Clip(string(body), quotedBytes))))
	}
}

// misdirected is for a status that every message would get. Counted as attempts, it would fail the whole queue.
func misdirected(summary, advice string) error {
	return unavailableError{fmt.Errorf("%s; %s", summary, advice), minPause}
}

func decodeResponse(body []byte, turn uint64) (*answer, error) {
	// An empty one consumes nothing, since any route of a server may give it.
	body = messages.TrimJSON(body)
	if !bytes.HasPrefix(body, []byte("{")) {
		return nil, errors.New(`an answer is a JSON object, such as {"ops":[]}`)
	}
	got := &answer{}
	switch err := got.decode(body); {
	case err != nil:
		return nil, err
	case got.MaxTurns != nil:
		return nil, errors.New(`"max_turns" is for a program; give parley work --max-readers`)
	case got.Turn != 0 && got.Turn != turn:
		return nil, fmt.Errorf(`its "turn" is not the delivery's, %d`, turn)
	}
	return got, nil
}
