package transcript

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/httpapi"
	"github.com/parley/parley/messages"
)

// listedHeaders are those of the transcripts that travel only if they are listed.
var listedHeaders = []string{"Tag"}

// httpLeg takes a transcript's requests through the HTTP API, and their replies back through it. The API is on a
// NATS server of its own, from which the stage carries each message to the broker. So the stage still sees all that
// the broker sends in one order, and knows when a request that waits has arrived.
type httpLeg struct {
	nats *server.Server
	conn *nats.Conn
	// translated gets what the API publishes.
	translated chan *nats.Msg
	api        *httpapi.Server
	address    string
	client     http.Client
	// open has each caller's unanswered requests, by its reply subject on the stage.
	open map[string][]*exchange
}

// exchange is one HTTP request.
type exchange struct {
	replyTo string
	done    chan struct{}
	// response is in the form of a reply over NATS.
	response *nats.Msg
	err      error
}

func startHTTPLeg() (*httpLeg, error) {
	front, err := server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, NoLog: true, MaxPayload: messages.EmbeddedMaxPayloadBytes,
	})
	if err != nil {
		return nil, err
	}
	front.Start()
	connect := func(options ...nats.Option) (*nats.Conn, error) {
		return nats.Connect("", append(options, nats.InProcessServer(front))...)
	}
	h := &httpLeg{nats: front, translated: make(chan *nats.Msg, 1), open: map[string][]*exchange{}}
	h.client.Transport = &http.Transport{}
	h.conn, err = connect()
	if err != nil {
		return nil, err
	}
	if _, err := h.conn.ChanSubscribe(prefix+">", h.translated); err != nil {
		return nil, err
	}
	h.api, err = httpapi.New(httpapi.Config{Connect: connect, Headers: listedHeaders})
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	h.address = listener.Addr().String()
	go func() { _ = h.api.Serve(listener) }() // The requests fail if it does.
	return h, h.conn.Flush()
}

func (h *httpLeg) stop() {
	h.client.CloseIdleConnections()
	h.api.Stop()
	h.conn.Close()
	h.nats.Shutdown()
}

// pathOf returns "" for a request that has no HTTP form, such as an operator's.
func pathOf(message *nats.Msg) string {
	area, rest, _ := strings.Cut(strings.TrimPrefix(message.Subject, prefix), ".")
	verb, name, _ := strings.Cut(rest, ".")
	switch {
	case !strings.HasPrefix(message.Reply, inboxPrefix):
	case (area == "post" || area == "call") && rest != "":
		return "/v1/" + area + "/" + rest
	case (area == "api" || area == "read") && name != "":
		return "/v1/" + area + "/" + verb + "/" + name
	}
	return ""
}

// translate sends a request over HTTP, and returns it as the API publishes it.
func (h *httpLeg) translate(message *nats.Msg) (*nats.Msg, error) {
	path := pathOf(message)
	if path == "" {
		return message, nil
	}
	target := url.URL{Scheme: "http", Host: h.address, Path: path}
	request, err := http.NewRequest(http.MethodPost, target.String(), bytes.NewReader(message.Data))
	if err != nil {
		return nil, err
	}
	for name, values := range message.Header {
		if name == messages.HeaderID {
			name = "Idempotency-Key"
		}
		request.Header[name] = values
	}
	e := &exchange{done: make(chan struct{})}
	go func() {
		defer close(e.done)
		e.response, e.err = h.do(request)
	}()
	select {
	case published := <-h.translated:
		e.replyTo = published.Reply
		h.open[message.Reply] = append(h.open[message.Reply], e)
		respell(published.Header, message.Header)
		return &nats.Msg{
			Subject: published.Subject, Reply: message.Reply, Header: published.Header, Data: published.Data,
		}, nil
	case <-e.done:
		if e.err != nil {
			return nil, e.err
		}
		return nil, fmt.Errorf("the HTTP API answered by itself: %s", e.response.Data)
	}
}

// respell gives headers the case that they have in the transcript, since HTTP keeps none.
func respell(headers, original nats.Header) {
	for spelled := range original {
		canonical := http.CanonicalHeaderKey(spelled)
		if values := headers[canonical]; values != nil && original[canonical] == nil {
			delete(headers, canonical)
			headers[spelled] = values
		}
	}
}

func (h *httpLeg) do(request *http.Request) (*nats.Msg, error) {
	response, err := h.client.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	reply := &nats.Msg{Data: body, Header: nats.Header{}}
	if response.StatusCode != http.StatusOK {
		// The stage checks that this is the refusal's number.
		reply.Header.Set(messages.HeaderErrorCode, strconv.Itoa(response.StatusCode))
		reply.Header.Set(messages.HeaderError, response.Status)
	}
	ownHeaders := []string{
		"Content-Length", "Content-Security-Policy", "Content-Type", "Date", "Retry-After", "X-Content-Type-Options",
	}
	for name, values := range response.Header {
		if !slices.Contains(ownHeaders, name) {
			reply.Header[name] = values
		}
	}
	return reply, errors.Join(err, response.Body.Close())
}

// translateBack gives a reply to the API, if its request came from there, and returns the response.
func (h *httpLeg) translateBack(reply *nats.Msg) (*nats.Msg, error) {
	open := h.open[reply.Subject]
	if len(open) == 0 {
		return reply, nil
	}
	// The latest, as an earlier one may have been lost in a restart.
	e := open[len(open)-1]
	h.open[reply.Subject] = open[:len(open)-1]
	if err := h.conn.PublishMsg(&nats.Msg{Subject: e.replyTo, Header: reply.Header, Data: reply.Data}); err != nil {
		return nil, err
	}
	<-e.done
	if e.err != nil {
		return nil, e.err
	}
	e.response.Subject = reply.Subject
	return e.response, nil
}
