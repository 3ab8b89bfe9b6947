package httpapi

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

const (
	pathPrefix    = "/v1/"
	webhookPrefix = pathPrefix + "webhook/"
	documentPath  = pathPrefix + "openapi.json"
)

// area is the part of a path after /v1/, and of a subject after the broker's name.
type area string

const (
	areaPost area = "post"
	areaCall area = "call"
	areaAPI  area = "api"
	areaRead area = "read"
)

// request is an HTTP request as it goes to the broker.
type request struct {
	nats.Msg
	area area
	// verb is empty for a post or call.
	verb messages.Verb
	name string
	// repeatsMayDiffer is that of a [Webhook].
	repeatsMayDiffer bool
}

func (q *request) isMessage() bool { return q.area == areaPost || q.area == areaCall }

// address reads a request's path and headers. It leaves verbs and names to the broker, and refuses only those that
// no subject could hold. The path is not cleaned, since a name may have any slashes and dots.
func (s *Server) address(r *http.Request) (*request, *failure) {
	rest, isVersioned := strings.CutPrefix(r.URL.Path, pathPrefix)
	first, name, _ := strings.Cut(rest, "/")
	q := &request{area: area(first), name: name}
	tail := name
	if q.area == areaAPI || q.area == areaRead {
		var verb string
		verb, q.name, _ = strings.Cut(name, "/")
		q.verb = messages.Verb(verb)
		tail = verb + "." + q.name
	}
	hasVerb := q.verb != "" && !strings.Contains(string(q.verb), ".")
	switch {
	case !isVersioned || q.name == "" || !q.isMessage() && !hasVerb:
		const rule = "there is nothing at %s; the paths are /v1/post/SERVICE, /v1/call/SERVICE, " +
			"/v1/api/VERB/NAME, /v1/read/VERB/NAME, /v1/webhook/NAME and %s"
		return nil, refuse(messages.NotFound.Errorf(rule, messages.Quote(r.URL.Path), documentPath))
	case r.Method != http.MethodPost:
		return nil, wrongMethod(r, http.MethodPost)
	case len(tail) > messages.MaxIDBytes:
		return nil, refuse(messages.TooLarge.Errorf(
			"the path is too long; a name has at most %d bytes", messages.MaxNameBytes))
	case !messages.IsLiteralSubject(tail):
		const rule = "%s cannot end a NATS subject: leave out spaces, wildcards and dots with nothing between"
		return nil, refuse(messages.BadRequest.Errorf(rule, messages.Quote(tail)))
	case r.URL.RawQuery != "":
		return nil, refuse(messages.BadRequest.Errorf("the API takes no query; give options in the body or in headers"))
	case !q.isMessage() && r.Header[headerIdempotencyKey] != nil:
		return nil, refuse(messages.BadRequest.Errorf(
			`%s is for a post or call; give this request's "id" in its body`, headerIdempotencyKey))
	}
	q.Subject = s.subjects.Prefix() + first + "." + tail
	if !q.isMessage() {
		q.Header = clientHeader.toMessage(r.Header)
		return q, nil
	}
	if refusal := s.messageHeaders.checkParleyHeaders(r.Header); refusal != nil {
		return nil, refuse(refusal)
	}
	q.Header = s.messageHeaders.toMessage(r.Header)
	if ids := r.Header[headerIdempotencyKey]; ids != nil {
		q.Header[messages.HeaderID] = ids
	}
	return q, nil
}

// setBody drops the content type of a form from a JSON body, since curl sends that type by default.
func (q *request) setBody(body []byte) {
	q.Data = body
	mediaType, _, _ := strings.Cut(q.Header.Get(messages.HeaderContentType), ";")
	isForm := strings.EqualFold(strings.TrimSpace(mediaType), "application/x-www-form-urlencoded")
	if isForm && isJSON(body) {
		q.Header.Del(messages.HeaderContentType)
	}
}

func isJSON(body []byte) bool {
	value := messages.TrimJSON(body)
	return len(value) > 0 && messages.CheckJSON(value) == nil
}

// wait returns how long the request asks the broker to hold its reply. A value that is not valid is refused at once.
func (q *request) wait() time.Duration {
	var wait messages.Duration
	switch {
	case q.area == areaCall && q.Header.Get(messages.HeaderTimeout) == "":
		wait = messages.DefaultCallTimeout
	case q.area == areaCall:
		wait, _ = messages.ParseDuration(q.Header.Get(messages.HeaderTimeout))
	case q.area == areaPost:
	case q.verb == messages.VerbReceive && messages.IsBinary(q.Data):
		wait = messages.MaxWait
	case bytes.Contains(q.Data, []byte(`"wait"`)):
		text, _ := messages.Lookup(messages.TrimJSON(q.Data), "/wait")
		wait, _ = messages.ParseDuration(text)
	}
	return time.Duration(max(0, min(wait, messages.MaxDuration)))
}

// interruption ends a request that waits while the server stops. Only a call has changed anything by then.
func (q *request) interruption() *failure {
	if q.area == areaCall {
		return outcomeUnknown("the broker is stopping")
	}
	return refuse(messages.Busy.Errorf("the broker is stopping; ask again"))
}
