package replay

import (
	"cmp"
	"context"
	"slices"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

const (
	// postsBeforeBacklog are applied as they come, so that nothing is read twice for a small group.
	postsBeforeBacklog = 1000
	// mostBacklogItems bounds the words and runs of a backlog, and so its memory. Further posts go to the state.
	mostBacklogItems = 1 << 18
	wordBits         = 64
)

// backlog stands in for the plain posts of a large group, with a bit for each. A question about the front of the
// group needs only their number, and a row for each would take ten times as long as reading them.
//
// No other row depends on such a post. So it can be read again and applied late, when something happens to it or
// when it turns out to be at the front. One that is just consumed is never applied.
type backlog struct {
	// seen counts all plain posts so far, and waiting those that it holds.
	seen, waiting int
	// lines has one for each priority.
	lines []*postLine
}

// postLine has posts that are delivered in the order of their dialogs.
type postLine struct {
	// last was added last.
	last plainPost
	// words has a bit for the dialog of each post that waits.
	words map[uint64]uint64
	runs  []*postRun
}

// postRun is the posts of a line that were read from one source.
type postRun struct {
	line   *postLine
	source *entrySource
	// last is the highest of their endpoints.
	last    events.EndpointID
	waiting int
	// fetched tells that they have gone to the state.
	fetched bool
}

// entrySource reads a stretch, or a part of a snapshot, once more.
type entrySource struct {
	read func(context.Context) ([][]byte, error)
}

// count returns how many posts wait in a backlog, which may be nil.
func (b *backlog) count() int {
	if b == nil {
		return 0
	}
	return b.waiting
}

// add reports whether it has taken a post. If not, that must be applied.
func (b *backlog) add(post plainPost, source *entrySource) bool {
	b.seen++
	if b.seen <= postsBeforeBacklog || b.isFull() {
		return false
	}
	line := b.lineOf(post.priority)
	if post.endpoint.Dialog() <= line.last.endpoint.Dialog() || post.message <= line.last.message {
		return false
	}
	if len(line.runs) == 0 || line.runs[len(line.runs)-1].source != source {
		line.runs = append(line.runs, &postRun{line: line, source: source})
	}
	run := line.runs[len(line.runs)-1]
	if run.fetched {
		// Otherwise one source could be read again for each of its entries.
		return false
	}
	word, bit := bitOf(post.endpoint)
	line.words[word] |= bit
	line.last = post
	run.last = post.endpoint
	run.waiting++
	b.waiting++
	return true
}

func (b *backlog) isFull() bool {
	items := 0
	for _, line := range b.lines {
		items += len(line.words) + len(line.runs)
	}
	return items >= mostBacklogItems
}

func (b *backlog) lineOf(priority uint64) *postLine {
	for _, line := range b.lines {
		if line.last.priority == priority {
			return line
		}
	}
	line := &postLine{last: plainPost{priority: priority}, words: map[uint64]uint64{}}
	b.lines = append(b.lines, line)
	return line
}

func bitOf(id events.EndpointID) (word, bit uint64) {
	return id.Dialog() / wordBits, 1 << (id.Dialog() % wordBits)
}

// runOf returns the run in which an endpoint's post waits, or nil. A post has no other side, so its dialog names it.
func (b *backlog) runOf(id events.EndpointID) *postRun {
	word, bit := bitOf(id)
	for _, line := range b.lines {
		if line.words[word]&bit == 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(line.runs, id.Dialog(), func(run *postRun, dialog uint64) int {
			return cmp.Compare(run.last.Dialog(), dialog)
		})
		return line.runs[at]
	}
	return nil
}

// remove takes a post out of the run in which it waits.
func (b *backlog) remove(run *postRun, id events.EndpointID) {
	word, bit := bitOf(id)
	run.line.words[word] &^= bit
	if run.line.words[word] == 0 {
		delete(run.line.words, word)
	}
	run.waiting--
	b.waiting--
}

// dropConsumed takes out the posts that an entry only consumes and closes, and takes those events out of the entry.
func (b *backlog) dropConsumed(entry *events.Entry) {
	about := map[events.EndpointID][]*events.Event{}
	for _, event := range entry.Events {
		if id := event.Endpoint(); b.runOf(id) != nil {
			about[id] = append(about[id], event)
		}
	}
	for id, own := range about {
		if len(own) == 2 && own[0].GetMessageConsumed() != nil && own[1].GetEndpointClosed() != nil {
			b.remove(b.runOf(id), id)
		} else {
			delete(about, id)
		}
	}
	entry.Events = slices.DeleteFunc(entry.Events, func(event *events.Event) bool {
		return about[event.Endpoint()] != nil
	})
}

// front returns the runs that may have a post for the group's first page of messages or of endpoints. Any other
// post is behind more than a page of its own line, in either order.
func (b *backlog) front() (runs []*postRun) {
	for _, line := range b.lines {
		ahead := 0
		for _, run := range line.runs {
			if run.waiting > 0 && ahead <= messages.DefaultPage {
				runs = append(runs, run)
				ahead += run.waiting
			}
		}
	}
	return runs
}
