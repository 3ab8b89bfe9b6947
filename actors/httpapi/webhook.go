package httpapi

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/parley/parley/messages"
)

// webhook is a [Webhook] that has been checked, with its secrets.
type webhook struct {
	name, to string
	fields   []field
	headers  headerList
	// verifier is nil if the sender gives credentials of its own. Otherwise posts are made with login.
	verifier *verifier
	login    login

	repeatsMayDiffer bool
	// warnings keeps senders from flooding the log.
	warnings rate.Sometimes
}

// field is a part of a message's address, and where a webhook finds it. If it has no source, it is left out.
type field struct {
	name string
	// into is the header of the post.
	into                   string
	fixed, header, pointer string
	optional               bool
	// prefix keeps apart the ids of two senders that post to one service.
	prefix string
}

func (s *Server) takeWebhook(w http.ResponseWriter, r *http.Request, name string) *failure {
	hook := s.webhooks[name]
	if hook == nil {
		return refuse(messages.NotFound.Errorf("there is no webhook %s", messages.Quote(name)))
	}
	if r.Method != http.MethodPost {
		return wrongMethod(r, http.MethodPost)
	}
	failed := s.postEvent(w, r, hook)
	if failed != nil && failed.status < http.StatusInternalServerError {
		// Otherwise only the sender would know of a wrong secret or pointer. The message may quote the body.
		hook.warnings.Do(func() {
			s.logger.Warn("a webhook has refused a request",
				"webhook", name, "status", failed.status, "code", failed.Code)
		})
	}
	return failed
}

func (s *Server) postEvent(w http.ResponseWriter, r *http.Request, hook *webhook) *failure {
	through, failed := s.linkOf(hook, r)
	if failed != nil {
		return failed
	}
	defer s.links.giveBack(through)
	held := share{budget: s.requestBudget}
	if hook.verifier != nil {
		held.budget = s.signedBudget
	}
	defer held.release()
	body, failed := readBody(r, messages.Limits{PayloadBytes: int(through.conn.MaxPayload())}.BodyBytes(), &held)
	if failed != nil {
		return failed
	}
	if hook.verifier != nil {
		if refusal := hook.verifier.verify(r.Header, body, time.Now()); refusal != nil {
			return refuse(refusal)
		}
	}
	q, refusal := hook.post(s.subjects, r.Header, body)
	if refusal != nil {
		return refuse(refusal)
	}
	return s.relay(w, r, through.link, q)
}

// linkOf lets a signed request come under any name and through any proxy, since no page can make its signature.
func (s *Server) linkOf(hook *webhook, r *http.Request) (*pooledLink, *failure) {
	if hook.verifier == nil {
		return s.logIn(r)
	}
	through, failed := s.links.borrow(hook.login)
	if failed != nil {
		// The fault is not the sender's, which should try again and need not learn more.
		s.warnings.Do(func() {
			s.logger.Warn("a webhook cannot reach NATS", "webhook", hook.name, "error", failed.Message)
		})
		return nil, refuse(messages.Busy.Errorf("the webhook cannot reach the broker; send the request again"))
	}
	return through, nil
}

func (h *webhook) post(subjects messages.Subjects, header http.Header, body []byte) (*request, *messages.Error) {
	if slices.ContainsFunc(h.fields, func(f field) bool { return f.pointer != "" }) {
		if refusal := messages.CheckJSON(messages.TrimJSON(body)); refusal != nil {
			return nil, messages.BadRequest.Errorf("this webhook needs a JSON body: %s", refusal.Message)
		}
	}
	q := &request{area: areaPost, name: h.to, repeatsMayDiffer: h.repeatsMayDiffer}
	q.Subject = subjects.Post(h.to)
	q.Header = h.headers.toMessage(header)
	q.Header.Set(messages.HeaderClient, "webhook "+h.name)
	q.setBody(body)
	for _, f := range h.fields {
		value, refusal := f.find(header, body)
		if refusal != nil {
			return nil, refusal
		}
		if value != "" {
			q.Header.Set(f.into, f.prefix+value)
		}
	}
	return q, nil
}

// find refuses a request that lacks the field, which would otherwise lose its order or be taken twice.
func (f *field) find(header http.Header, body []byte) (string, *messages.Error) {
	var value, missing string
	switch {
	case f.header != "":
		missing = "header " + f.header
		value = strings.Join(header.Values(f.header), ", ")
	case f.pointer != "":
		missing = "string or number at " + f.pointer
		value, _ = messages.Lookup(messages.TrimJSON(body), f.pointer)
	default:
		return f.fixed, nil
	}
	if value == "" && !f.optional {
		return "", messages.BadRequest.Errorf("the request has no %s, which names its %s", missing, f.name)
	}
	// NATS would change such a value on its way, and two could become one.
	if messages.CheckNATSHeader(f.name, value) != nil {
		return "", messages.BadRequest.Errorf("the %s %s cannot hold a line break or NUL, or start or end with a space",
			f.name, messages.Quote(value))
	}
	return value, messages.CheckID("the "+f.name, f.prefix+value)
}
