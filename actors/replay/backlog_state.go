package replay

import (
	"context"
	"fmt"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// sift decodes what the state may need of an entry. The posts that its backlog takes are left out too.
func (s *state) sift(encoded []byte, source *entrySource) (*events.Entry, error) {
	if err := s.skimmed.read(encoded); err != nil {
		return nil, err
	}
	s.filter.pruneSkimmed(&s.skimmed)
	if s.backlog != nil {
		s.keepPosts(func(post plainPost) bool { return !s.backlog.add(post, source) }, withOtherEvents)
	}
	return s.skimmed.decode()
}

const withOtherEvents, withoutOtherEvents = true, false

// keepPosts leaves the skimmed entry with those of the group's plain posts that keeps accepts.
func (s *state) keepPosts(keeps func(plainPost) bool, keepsOthers bool) {
	entry := &s.skimmed
	kept := entry.events[:0]
	for at := 0; at < len(entry.events); at++ {
		post, isPost := entry.plainPostAt(at)
		switch {
		case isPost && s.filter.isOwn(&entry.events[at]):
			if keeps(post) {
				kept = append(kept, entry.events[at:at+2]...)
			}
			at++
		case keepsOthers:
			kept = append(kept, entry.events[at])
		}
	}
	entry.events = kept
}

// fetchTouched makes sure that the state has the posts that an entry changes, before that is applied.
func (s *state) fetchTouched(ctx context.Context, entry *events.Entry) error {
	if s.backlog.count() == 0 || len(entry.Events) == 0 {
		return nil
	}
	s.backlog.dropConsumed(entry)
	for _, event := range entry.Events {
		if run := s.backlog.runOf(event.Endpoint()); run != nil {
			if err := s.fetch(ctx, run); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetchFront makes sure that the state has the first page of its group.
func (s *state) fetchFront(ctx context.Context) error {
	if s.backlog.count() == 0 {
		return nil
	}
	for _, run := range s.backlog.front() {
		if err := s.fetch(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// fetch moves a run's posts from the backlog to the state, whose position and time stay as they are.
func (s *state) fetch(ctx context.Context, run *postRun) error {
	entries, err := run.source.read(ctx)
	if err != nil {
		return err
	}
	run.fetched = true
	takeOut := func(post plainPost) bool {
		waits := s.backlog.runOf(post.endpoint) == run
		if waits {
			s.backlog.remove(run, post.endpoint)
		}
		return waits
	}
	for _, encoded := range entries {
		if err := s.skimmed.read(encoded); err != nil {
			return err
		}
		// A post's two events are neighbours in the journal, so it is found without the pruning that came first.
		s.keepPosts(takeOut, withoutOtherEvents)
		if len(s.skimmed.events) == 0 {
			continue
		}
		posts, err := s.skimmed.decode()
		if err != nil {
			return err
		}
		s.filter.prune(posts, s.isLetter)
		posts.Time = s.reached.Time
		posts.LastDialog = s.reached.LastDialog
		posts.LastMessage = s.reached.LastMessage
		if err := s.apply(s.Position(), posts); err != nil {
			return err
		}
	}
	if run.waiting > 0 {
		return fmt.Errorf("%d posts were not found where they had been read", run.waiting)
	}
	return nil
}

// countBacklog adds the posts of the backlog to a listing of the state's groups.
func (s *state) countBacklog(listing *messages.Groups) {
	for i := range listing.Groups {
		if group := &listing.Groups[i]; group.Name == s.filter.group {
			group.Depth += s.backlog.count()
			group.Endpoints += s.backlog.count()
		}
	}
}
