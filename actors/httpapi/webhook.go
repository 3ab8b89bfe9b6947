package httpapi

import (
	"net/http"
	"strings"
	"time"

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
	through, failed := s.linkOf(hook, r)
	if failed != nil {
		return failed
	}
	defer s.links.giveBack(through)
	held := share{room: s.requestRoom}
	if hook.verifier != nil {
		held.room = s.signedRoom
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
		s.warnings.Do(func() { s.logger.Warn("a webhook cannot reach NATS", "webhook", hook.name, "error", failed.Message) })
		return nil, refuse(messages.Busy.Errorf("the webhook cannot reach the broker; send the request again"))
	}
	return through, nil
}

func (h *webhook) post(subjects messages.Subjects, header http.Header, body []byte) (*request, *messages.Error) {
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
		missing = "string or number at " + f.pointer + " in a JSON body"
		if isJSON(body) {
			value, _ = messages.Lookup(messages.TrimJSON(body), f.pointer)
		}
	default:
		return f.fixed, nil
	}
	if value == "" && !f.optional {
		return "", messages.BadRequest.Errorf("the request has no %s, which names its %s", missing, f.name)
	}
	// NATS would change such a value on its way, and two could become one.
	if messages.CheckNATSHeader(f.name, value) != nil {
		return "", messages.BadRequest.Errorf("the %s %s cannot hold a line break, or start or end with a space",
			f.name, messages.Quote(value))
	}
	return value, messages.CheckID("the "+f.name, f.prefix+value)
}
