package httpapi

import (
	_ "embed"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

//go:generate go run ./internal/generate

//go:embed openapi.json
var document []byte

const typeJSON = "application/json"

// failure is a refusal that the broker has not seen, with the status of its response.
type failure struct {
	*messages.Error
	status int
}

func refuse(refusal *messages.Error) *failure { return &failure{refusal, refusal.Code.Status()} }

func wrongMethod(r *http.Request, right string) *failure {
	advice := ""
	if r.Method == http.MethodGet {
		advice = "; give curl -X POST where there is no body"
	}
	refusal := messages.BadRequest.Errorf("this path takes %s, not %s%s", right, messages.Quote(r.Method), advice)
	return &failure{refusal, http.StatusMethodNotAllowed}
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request) {
	var failed *failure
	allowed := http.MethodPost
	if name, isWebhook := strings.CutPrefix(r.URL.Path, webhookPrefix); isWebhook {
		failed = s.takeWebhook(w, r, name)
	} else if r.URL.Path == documentPath {
		allowed = http.MethodGet
		failed = s.describe(w, r)
	} else {
		failed = s.translate(w, r)
	}
	if failed == nil {
		return
	}
	switch failed.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="Parley", charset="UTF-8"`)
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", allowed)
	}
	body, _ := messages.Encode(messages.Refusal{Error: failed.Error}) // Its text is valid, so it cannot fail.
	w.Header().Set(messages.HeaderContentType, typeJSON)
	_ = s.write(w, failed.status, body) // Nobody is left to tell.
}

// describe needs no credentials, as the document is the same for every broker of a build.
func (s *Server) describe(w http.ResponseWriter, r *http.Request) *failure {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return wrongMethod(r, http.MethodGet)
	}
	w.Header().Set(messages.HeaderContentType, typeJSON)
	_ = s.write(w, http.StatusOK, document)
	return nil
}

func (s *Server) translate(w http.ResponseWriter, r *http.Request) *failure {
	q, failed := s.address(r)
	if failed != nil {
		return failed
	}
	through, failed := s.logIn(r)
	if failed != nil {
		return failed
	}
	defer s.links.giveBack(through)
	held := share{budget: s.requestBudget}
	defer held.release()
	body, failed := readBody(r, int(through.conn.MaxPayload()), &held)
	if failed != nil {
		return failed
	}
	q.setBody(body)
	return s.relay(w, r, through.link, q)
}

// logIn returns the link of a request's caller, which must be given back.
func (s *Server) logIn(r *http.Request) (*pooledLink, *failure) {
	if failed := s.guard(r); failed != nil {
		return nil, failed
	}
	who, failed := readLogin(r)
	if failed != nil {
		return nil, failed
	}
	return s.links.borrow(who)
}

// relay sends a request to the broker, and its reply to the caller.
func (s *Server) relay(w http.ResponseWriter, r *http.Request, through *link, q *request) *failure {
	s.connections.keep(r)
	reply, failed := through.ask(r.Context(), q, s.stopping.Done())
	if failed != nil {
		return failed
	}
	held := share{budget: s.replyBudget}
	defer held.release()
	// After the write, a closed connection would not tell whether the caller had read the reply.
	switch {
	case r.Context().Err() != nil:
		failed = callerLeft()
	case !held.growTo(len(reply.Data)):
		failed = outcomeUnknown("too many large replies are waiting for their callers")
	case s.writeReply(w, q, reply) == nil:
		return nil
	}
	s.release(through, q, reply.Data)
	return failed
}

func (s *Server) writeReply(w http.ResponseWriter, q *request, reply *nats.Msg) error {
	header := w.Header()
	status, err := strconv.Atoi(reply.Header.Get(messages.HeaderErrorCode))
	refused := err == nil
	if !refused {
		status = http.StatusOK
	} else if q.repeatsMayDiffer && codeOf(reply.Data) == messages.IDReused {
		status = http.StatusAlreadyReported
	}
	switch {
	case q.area == areaCall && !refused:
		header.Set(messages.HeaderContentType, typeOfAnswer(reply.Data))
		// A service chooses every byte of its answer, which must not run as a page.
		header.Set("Content-Security-Policy", "sandbox")
		header.Set("X-Content-Type-Options", "nosniff")
		s.answerHeaders.toResponse(reply.Header, header)
	case messages.IsBinary(reply.Data):
		header.Set(messages.HeaderContentType, "application/octet-stream")
	default:
		header.Set(messages.HeaderContentType, typeJSON)
	}
	return s.write(w, status, reply.Data)
}

func codeOf(refusal []byte) messages.Code {
	code, _ := messages.Lookup(refusal, "/error/code")
	return messages.Code(code)
}

// typeOfAnswer reads a body as the broker reads that of a post.
func typeOfAnswer(body []byte) string {
	switch {
	case isJSON(body):
		return typeJSON
	case utf8.Valid(body):
		return "text/plain; charset=utf-8"
	default:
		return "application/octet-stream"
	}
}

// write returns an error unless all of the response has left.
func (s *Server) write(w http.ResponseWriter, status int, body []byte) error {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	control := http.NewResponseController(w)
	// The time of a long poll does not count against its response.
	if err := control.SetWriteDeadline(time.Now().Add(s.web.WriteTimeout)); err != nil {
		return err
	}
	w.WriteHeader(status)
	if _, err := w.Write(body); err != nil {
		return err
	}
	return control.Flush()
}
