package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Moment is a broker as it was at one point. It answers what a client.Admin can ask without
// changing anything, but knows no locks and no readers, which are never stored.
//
// It is safe for concurrent use, and needs no closing. Each question rebuilds only the group, dialog,
// key, service or scope that it names. [Moment.Status], [Moment.DeadLetter] and a listing that names
// no service need the whole state, which goes to temporary files if it is large.
type Moment struct {
	Point
	history *History
	// focus, if set, stands in for the subject of each question.
	focus *subject
}

// At finds a moment. One that is no longer kept gives a [TrimmedError].
func (h *History) At(ctx context.Context, at At) (*Moment, error) {
	return searching(ctx, h, func(sr *search) (*Moment, error) {
		point, err := sr.resolveWithTime(ctx, at)
		if err != nil {
			return nil, err
		}
		return &Moment{Point: point, history: h}, nil
	})
}

// focused returns a moment that rebuilds only one subject, even for questions that would name more.
func (m *Moment) focused(on subject) *Moment {
	return &Moment{Point: m.Point, history: m.history, focus: cmp.Or(m.focus, &on)}
}

func look[Answer any](
	ctx context.Context, m *Moment, of subject, at func(*state) (Answer, error),
) (answer Answer, err error) {
	err = m.history.withState(ctx, *cmp.Or(m.focus, &of), m.Point, func(s *state) (err error) {
		answer, err = at(s)
		return err
	})
	return answer, err
}

// ask runs an operator's query on the past state. service is the one that the query names, if any.
func ask[Reply, Query any](
	ctx context.Context, m *Moment, of subject, verb messages.Verb, service string, query Query,
) (*Reply, error) {
	request, err := messages.Encode(query)
	if err != nil {
		return nil, err
	}
	reply, err := look(ctx, m, of, func(s *state) (*Reply, error) {
		answer, err := s.Look(verb, request)
		if err != nil {
			return nil, err
		}
		reply := new(Reply)
		err = messages.Decode(answer, reply)
		if listing, countsMessages := any(reply).(*messages.Groups); countsMessages {
			s.countBacklog(listing)
		}
		return reply, err
	})
	if errors.Is(err, messages.UnknownService) {
		return nil, m.undeclared(ctx, service)
	}
	return reply, err
}

// undeclared replaces the broker's refusal, whose advice to declare the service cannot mend the past.
func (m *Moment) undeclared(ctx context.Context, service string) error {
	catalog, err := m.Catalog(ctx)
	if err != nil {
		return err
	}
	return messages.UnknownService.Errorf("service %s was not declared at position %d%s",
		messages.Quote(service), m.Position, messages.Suggest(service, slices.Collect(maps.Keys(catalog.Services))))
}

// Catalog returns the catalog, with its defaults filled in.
func (m *Moment) Catalog(ctx context.Context) (*messages.Catalog, error) {
	return ask[messages.Catalog](ctx, m, subject{}, messages.VerbCatalog, "", messages.CatalogQuery{})
}

// Status tells how a page of the services were doing.
func (m *Moment) Status(ctx context.Context, query messages.StatusQuery) (*messages.Status, error) {
	return ask[messages.Status](ctx, m, wholeState, messages.VerbStatus, query.Service, query)
}

// Outline is like [Moment.Status], but is quick however large the state. It has the time, the
// declared services and their pauses, and its counts mean nothing.
func (m *Moment) Outline(ctx context.Context, query messages.StatusQuery) (*messages.Status, error) {
	return ask[messages.Status](ctx, m, subject{}, messages.VerbStatus, query.Service, query)
}

// Groups returns a page of a service's groups.
func (m *Moment) Groups(ctx context.Context, query messages.GroupsQuery) (*messages.Groups, error) {
	return ask[messages.Groups](ctx, m, subject{service: query.Service}, messages.VerbGroups, query.Service, query)
}

// Dialogs returns a page of endpoints.
func (m *Moment) Dialogs(ctx context.Context, query messages.DialogsQuery) (*messages.Dialogs, error) {
	of := placeSubject(query.Service, query.Group)
	unfiltered := messages.DialogsQuery{Service: query.Service, Group: query.Group, Page: query.Page}
	if query == unfiltered && isAtFront(query.Page) {
		of = frontSubject(query.Service, query.Group)
	}
	if query.Dialog != "" {
		local := query.Dialog
		if _, origin := events.ParseDialogAt(local); origin != "" {
			number, err := m.history.localDialog(ctx, local)
			if err != nil {
				return nil, err
			}
			local = events.DialogName(number)
		}
		of = dialogSubject(local)
	}
	return ask[messages.Dialogs](ctx, m, of, messages.VerbDialogs, query.Service, query)
}

func isAtFront(page messages.Page) bool {
	return page.After == "" && page.Limit <= messages.DefaultPage
}

// Peek returns a page of waiting messages.
func (m *Moment) Peek(ctx context.Context, query messages.PeekQuery) (*messages.Peeked, error) {
	of := subject{service: query.Service, group: query.Group}
	of.frontOnly = query.Group != "" && isAtFront(query.Page)
	return ask[messages.Peeked](ctx, m, of, messages.VerbPeek, query.Service, query)
}

// DeadLetters returns a page of dead letters, without their bodies.
func (m *Moment) DeadLetters(ctx context.Context, query messages.DeadQuery) (*messages.DeadLetters, error) {
	list := func(of subject) (*messages.DeadLetters, error) {
		return ask[messages.DeadLetters](ctx, m, of, messages.VerbDeadList, query.Service, query)
	}
	page, err := list(frontSubject(query.Service, query.Group))
	if query.Group != "" && errors.Is(err, messages.UnknownService) {
		// A service that is not declared is known while any of its groups has a dead letter.
		return list(placeSubject(query.Service, ""))
	}
	return page, err
}

// DeadLetter returns one dead letter, with its body.
func (m *Moment) DeadLetter(ctx context.Context, id uint64) (*messages.DeadLetter, error) {
	return ask[messages.DeadLetter](ctx, m, wholeState, messages.VerbDeadShow, "", messages.DeadShow{ID: id})
}

// Keys returns a page of one scope's keys.
func (m *Moment) Keys(ctx context.Context, query messages.KeysQuery) (*messages.Keys, error) {
	scope := Scope(query.Name, query.Global)
	page, err := ask[messages.Keys](ctx, m, keySubject(scope, ""), messages.VerbStateList, "", query)
	if err != nil {
		return nil, err
	}
	return page, m.hide(ctx, scope, page.Keys)
}

// Scope returns the name of a caller's scope or, if global, of the one that all share.
func Scope(caller string, global bool) string { return events.ScopeName(caller, global) }

// Key returns a key of a [Scope], or nil if it was absent.
func (m *Moment) Key(ctx context.Context, scope, key string) (*messages.Key, error) {
	found, err := look(ctx, m, keySubject(scope, key), func(s *state) (*messages.Key, error) {
		found, err := s.LookAtKey(scope, key)
		if found != nil && s.PositionOf(found.Version) != found.Version {
			found.Position = s.PositionOf(found.Version)
		}
		return found, err
	})
	if found == nil || err != nil {
		return nil, err
	}
	keys := []messages.Key{*found}
	return &keys[0], m.hide(ctx, scope, keys)
}

// hide takes out the values of keys that became secret later. If it cannot find out which, it takes out all.
func (m *Moment) hide(ctx context.Context, scope string, keys []messages.Key) error {
	if len(keys) == 0 {
		return nil
	}
	mask, err := m.history.Mask(ctx, m.Position)
	for i := range keys {
		if key := &keys[i]; err != nil || mask.Hides(scope, key.Key, key.Version) {
			key.Value = nil
			key.Secret = true
		}
	}
	return err
}

// Fingerprint returns what a live broker's method of that name returned at this position.
func (m *Moment) Fingerprint(ctx context.Context) (string, error) {
	return look(ctx, m, wholeState, func(s *state) (string, error) { return s.Freeze().Fingerprint() })
}
