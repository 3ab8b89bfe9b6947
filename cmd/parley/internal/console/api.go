package console

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
)

const (
	// patience is below the server's time for writing, so that the page hears why it got nothing.
	patience        = 50 * time.Second
	maxCommandBytes = 64 << 10
)

// route lists the API. A question has its JSON in the parameter q, and its moment in at. A command
// has its JSON in the body.
func (c *console) route(mux *http.ServeMux) {
	for name, handler := range map[string]http.Handler{
		"status":  ofState(c, replay.Broker.Status),
		"outline": ofState(c, outline),
		"key":     ofState(c, oneKey),
		"groups":  ofState(c, replay.Broker.Groups),
		"dialogs": ofState(c, replay.Broker.Dialogs),
		"peek":    ofState(c, replay.Broker.Peek),
		"keys":    ofState(c, replay.Broker.Keys),
		"dead":    ofState(c, replay.Broker.DeadLetters),
		"letter":  ofState(c, letter),
		"why":     ofState(c, why),

		"timeline": ofHistory(c, c.timeline),
		"log":      ofHistory(c, logPage),
		"trace":    ofHistory(c, trace),
		"changes":  ofHistory(c, keyChanges),

		"charts":  question(c, c.charts.read),
		"pending": answer(c.slow.resume),
	} {
		mux.Handle("GET /api/"+name, handler)
	}
	mux.Handle("POST /api/resume", command(c, (*client.Admin).Resume))
	mux.Handle("POST /api/skip", command(c, (*client.Admin).Skip))
	mux.Handle("POST /api/unlock", command(c, (*client.Admin).Unlock))
	mux.Handle("POST /api/redrive", command(c, (*client.Admin).Redrive))
}

func ofState[Query, Reply any](c *console, ask func(replay.Broker, context.Context, Query) (Reply, error)) http.Handler {
	return question(c, func(ctx context.Context, at replay.At, query Query) (none Reply, _ error) {
		source, err := c.source(ctx, at)
		if err != nil {
			return none, err
		}
		return ask(source, ctx, query)
	})
}

func ofHistory[Query, Reply any](c *console, ask func(context.Context, *replay.History, replay.At, Query) (Reply, error)) http.Handler {
	return question(c, func(ctx context.Context, at replay.At, query Query) (none Reply, _ error) {
		history, err := c.history()
		if err != nil {
			return none, err
		}
		return ask(ctx, history, at, query)
	})
}

func question[Query, Reply any](c *console, ask func(context.Context, replay.At, Query) (Reply, error)) http.Handler {
	return answer(func(ctx context.Context, r *http.Request) (any, error) {
		at, err := replay.ParseAt(r.FormValue("at"), time.Now())
		if err != nil {
			return nil, err
		}
		var query Query
		if refusal := messages.DecodeRequest([]byte(cmp.Or(r.FormValue("q"), "{}")), &query); refusal != nil {
			return nil, refusal
		}
		if r.FormValue("progress") == "" {
			return ask(ctx, at, query)
		}
		return c.slow.start(ctx, func(ctx context.Context) (any, error) { return ask(ctx, at, query) })
	})
}

func command[Request any](c *console, run func(*client.Admin, context.Context, Request) (*messages.Affected, error)) http.Handler {
	return http.MaxBytesHandler(answer(func(ctx context.Context, r *http.Request) (*messages.Affected, error) {
		if c.Admin == nil {
			return nil, messages.Forbidden.Errorf("this console shows stored data, and changes nothing")
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, messages.BadRequest.Errorf("read the command: %v", err)
		}
		var request Request
		if refusal := messages.DecodeRequest(body, &request); refusal != nil {
			return nil, refusal
		}
		return run(c.Admin, ctx, request)
	}), maxCommandBytes)
}

func answer[Reply any](reply func(context.Context, *http.Request) (Reply, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		w.Header().Set("Content-Type", "application/json")
		var body []byte
		value, err := reply(ctx, r)
		if err == nil {
			body, err = messages.EncodeSorted(value)
		}
		if _, unfinished := any(value).(pending); unfinished {
			w.WriteHeader(http.StatusAccepted)
		}
		if err != nil {
			refusal := asRefusal(err)
			w.WriteHeader(refusal.Code.Status())
			body, _ = messages.Encode(messages.Refusal{Error: refusal}) // The status tells enough.
		}
		_, _ = w.Write(body) // Whoever asked has gone.
	})
}

func asRefusal(err error) *messages.Error {
	switch refusal, refused := errors.AsType[*messages.Error](err); {
	case refused:
		return refusal
	case errors.Is(err, persistence.ErrTrimmed):
		return messages.NotFound.Errorf("%v", err)
	case errors.Is(err, context.DeadlineExceeded):
		return messages.Timeout.Errorf("no answer came in time: %v", err)
	default:
		return messages.Internal.Errorf("%v", err)
	}
}
