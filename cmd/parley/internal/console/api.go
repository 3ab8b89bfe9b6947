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
	patience = 50 * time.Second
	// maxCommandBytes has room for a mended body, or for a batch of groups with the longest names.
	maxCommandBytes = messages.MaxEntryBytes
)

// route lists the API. A question has its JSON in the parameter q, and its moment in at. A command
// has its JSON in the body.
func (c *console) route(mux *http.ServeMux) {
	for name, handler := range map[string]http.Handler{
		"status":    ofState(c, status),
		"outline":   ofState(c, outline),
		"services":  ofState(c, services),
		"groups":    ofState(c, findGroups),
		"reasons":   ofState(c, countReasons),
		"group":     ofState(c, oneGroup),
		"why":       ofState(c, why),
		"run":       ofState(c, oneRun),
		"records":   ofState(c, records),
		"indexes":   ofState(c, indexes),
		"states":    ofState(c, states),
		"dialogs":   ofState(c, dialogs),
		"keys":      ofState(c, keys),
		"key":       ofState(c, oneKey),
		"dead":      ofState(c, deadLetters),
		"letter":    ofState(c, oneLetter),
		"schedules": ofState(c, schedules),
		"limits":    ofState(c, limits),
		"topics":    ofState(c, topics),

		"timeline": ofHistory(c, c.timeline),
		"moment":   ofHistory(c, c.findMoment),
		"log":      ofHistory(c, logPage),
		"entry":    ofHistory(c, oneEntry),
		"trace":    ofHistory(c, c.trace),
		"changes":  ofHistory(c, keyChanges),
		"removal":  ofHistory(c, letterRemoval),

		"charts":  question(c, c.charts.read),
		"pending": answer(c.slow.resume),
	} {
		mux.Handle("GET /api/"+name, handler)
	}
	for name, handler := range map[string]http.Handler{
		"resume":          command(c, asIs((*client.Admin).Resume)),
		"skip":            command(c, asIs((*client.Admin).Skip)),
		"unlock":          command(c, asIs((*client.Admin).Unlock)),
		"resume-groups":   command(c, resumeGroups),
		"skip-groups":     command(c, skipGroups),
		"redrive":         command(c, redriveLetters),
		"delete":          command(c, deleteLetters),
		"pause-schedule":  command(c, asIs((*client.Admin).PauseSchedule)),
		"resume-schedule": command(c, asIs((*client.Admin).ResumeSchedule)),
		"fire-schedule":   command(c, asIs((*client.Admin).FireSchedule)),
	} {
		mux.Handle("POST /api/"+name, handler)
	}
}

func ofState[Query, Reply any](c *console, ask func(context.Context, source, Query) (Reply, error)) http.Handler {
	return question(c, func(ctx context.Context, at replay.At, query Query) (none Reply, _ error) {
		asked, err := c.source(ctx, at)
		if err != nil {
			return none, err
		}
		return ask(ctx, asked, query)
	})
}

func ofHistory[Query, Reply any](
	c *console, ask func(context.Context, *replay.History, replay.At, Query) (Reply, error),
) http.Handler {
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
		var query Query
		if refusal := messages.DecodeRequest([]byte(cmp.Or(r.FormValue("q"), "{}")), &query); refusal != nil {
			return nil, refusal
		}
		moment := r.FormValue("at")
		work := func(ctx context.Context) (any, error) {
			at, err := c.parseAt(ctx, moment)
			if err != nil {
				return nil, err
			}
			return ask(ctx, at, query)
		}
		if digest := r.FormValue("whole"); digest != "" {
			work = unfolding(digest, work)
		}
		if r.FormValue("progress") == "" {
			return work(ctx)
		}
		return c.slow.start(ctx, work)
	})
}

// change is what a command does.
type change[Request, Reply any] = func(context.Context, *client.Admin, Request) (*Reply, error)

// asIs passes a command on to the broker.
func asIs[Request, Reply any](
	method func(*client.Admin, context.Context, Request) (*Reply, error),
) change[Request, Reply] {
	return func(ctx context.Context, admin *client.Admin, request Request) (*Reply, error) {
		return method(admin, ctx, request)
	}
}

func command[Request, Reply any](c *console, run change[Request, Reply]) http.Handler {
	return http.MaxBytesHandler(answer(func(ctx context.Context, r *http.Request) (*Reply, error) {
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
		return run(ctx, c.Admin, request)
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
	case errors.Is(err, client.ErrOutcomeUnknown):
		return messages.Timeout.Errorf("%v", err)
	case refused:
		return refusal
	case errors.Is(err, persistence.ErrTrimmed):
		return messages.NotFound.Errorf("%v", err)
	case errors.Is(err, client.ErrNoBroker):
		return messages.Busy.Errorf("%v", err)
	case errors.Is(err, context.DeadlineExceeded):
		return messages.Timeout.Errorf("no answer came in time: %v", err)
	default:
		return messages.Internal.Errorf("%v", err)
	}
}
