package replay

import (
	"context"
	"slices"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Filter picks the entries that meet all that is set in it. Names are compared exactly.
type Filter struct {
	// Service is a service or another caller that made the entry, or whose groups or keys it changed.
	Service string
	// Group is one that the entry changed or had locked; with Service, only one of that service.
	Group  string
	Dialog string
	// Key is one that the entry changed or read, in any scope.
	Key string
	// Headers are all on one message that the entry brought.
	Headers messages.Headers
	// Client is the Parley-Client header of the request.
	Client string
}

// matcher is a filter that is ready for use.
type matcher struct {
	Filter
	dialog uint64
	// posts are the dialogs that carry on redriven messages of that one, and dialogTerms stand for them all.
	posts       map[uint64]bool
	dialogTerms index.Set
	terms       []index.Term
}

func (f Filter) prepare(ctx context.Context, h *History) (*matcher, error) {
	m := &matcher{Filter: f, posts: map[uint64]bool{}}
	if f.Dialog != "" {
		var err error
		m.dialog, err = h.localDialog(ctx, f.Dialog)
		if err != nil {
			return nil, err
		}
	}
	need := func(text string, term index.Term) {
		if text != "" {
			m.terms = append(m.terms, term)
		}
	}
	m.dialogTerms.Add(index.Dialog(m.dialog))
	need(f.Key, index.Key(f.Key))
	need(f.Group, index.Group(f.Group))
	for name, value := range f.Headers {
		need(name, index.Header(name, value))
	}
	need(f.Client, index.Client(f.Client))
	need(f.Service, index.Name(f.Service))
	return m, nil
}

func (m *matcher) wants(stretch *events.Stretch) bool {
	if m.dialog != 0 && !m.dialogTerms.AnyIn(stretch.Terms) {
		return false
	}
	return !slices.ContainsFunc(m.terms, func(needed index.Term) bool {
		return !index.Holds(stretch, func(term index.Term) bool { return term == needed })
	})
}

// notePosts takes in the posts as which an entry redrives messages of the dialog. A handler sees
// such a message under the dialog on which it was first sent.
func (m *matcher) notePosts(entry *events.Entry) {
	for _, event := range entry.Events {
		if m.dialog != 0 && event.GetMessageQueued().GetMessage().GetFirstDialog() == m.dialog {
			m.posts[event.Dialog()] = true
			m.dialogTerms.Add(index.Dialog(event.Dialog()))
		}
	}
}

func (m *matcher) picks(entry *events.Entry) bool {
	cause := entry.Cause
	some := func(meets func(*events.Event) bool) bool { return slices.ContainsFunc(entry.Events, meets) }
	readsKey := func(read *events.Read) bool { return read.Key == m.Key }
	return matches(m.Client, cause.GetClient()) &&
		(m.Dialog == "" || some(m.aboutDialog)) &&
		(matches(m.Service, cause.GetName()) && matches(m.Group, cause.GetGroup()) || some(m.aboutPlace)) &&
		(m.Key == "" || some(m.aboutKey) || slices.ContainsFunc(cause.GetReads(), readsKey)) &&
		(len(m.Headers) == 0 || some(m.aboutHeaders))
}

// about reports whether an event meets all the conditions that apply to single events.
func (m *matcher) about(event *events.Event) bool {
	return m.aboutDialog(event) && m.aboutPlace(event) && m.aboutKey(event) && m.aboutHeaders(event)
}

func (m *matcher) aboutDialog(event *events.Event) bool {
	return m.dialog == 0 || m.dialog == event.Dialog() || m.posts[event.Dialog()]
}

func (m *matcher) aboutKey(event *events.Event) bool { return matches(m.Key, event.Key()) }

func (m *matcher) aboutPlace(event *events.Event) bool {
	service, group := event.Place()
	return matches(m.Service, service) && matches(m.Group, group)
}

func (m *matcher) aboutHeaders(event *events.Event) bool {
	for name, wanted := range m.Headers {
		if value, found := event.Message().GetHeaders()[name]; !found || value != wanted {
			return false
		}
	}
	return true
}

func matches(filter, value string) bool { return filter == "" || filter == value }
