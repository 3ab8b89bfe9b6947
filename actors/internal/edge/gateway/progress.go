package gateway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/persistence"
)

const (
	// progressArea is the third token of the subject on which a leader publishes its progress.
	progressArea = "progress"
	// repeatInterval is how often a leader repeats unchanged progress. A post can reach a standby after the
	// progress that includes it, and would count as lost until the next.
	repeatInterval = time.Second
)

// progress is how far a leader has come with the posts that have no reply subject.
type progress struct {
	Epoch uint64 `json:"epoch"`
	// Heard counts those received in its epoch, and Waiting those of them that the broker has yet to run.
	Heard   int64 `json:"heard"`
	Waiting int64 `json:"waiting"`
	// The waiting posts, and all later ones, will be stored after Position, and after Stored.
	Position uint64             `json:"position"`
	Stored   persistence.Cursor `json:"stored"`
}

// postCounts counts the posts and calls that came to this gateway without a reply subject.
type postCounts struct {
	heard atomic.Int64

	mutex sync.Mutex
	// settled counts those that have run or are lost, and position is the broker's after the last.
	settled  int64
	position uint64
}

// settle takes the position after posts that have run, and 0 for those that are lost.
func (t *postCounts) settle(count int, position uint64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.settled += int64(count)
	t.position = max(t.position, position)
}

func (g *Gateway) progress() progress {
	// The cursor is read before the counts, so that no post that counts as waiting is stored before it.
	own := progress{Epoch: g.Epoch, Stored: g.JournalEnd()}
	g.unanswered.mutex.Lock()
	defer g.unanswered.mutex.Unlock()
	own.Heard = g.unanswered.heard.Load()
	own.Waiting = max(0, own.Heard-g.unanswered.settled)
	own.Position = g.unanswered.position
	return own
}

func (g *Gateway) publishProgress() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	own := g.progress()
	g.Lookout.remember(own, g.Spooled() > 0)
	isNews := own.Heard != g.published.Heard || own.Waiting != g.published.Waiting
	// A standby takes progress to mean that all posts so far were received, so a gateway that is closing sends none.
	if g.closing || !isNews && time.Since(g.publishedAt) < repeatInterval {
		return
	}
	g.published = own
	g.publishedAt = time.Now()
	g.Lookout.publish(own)
}

// vacancy is what a lookout knows of the time since a leader last published its progress.
type vacancy struct {
	leader progress
	// leaderless counts the posts that it has heard since. It has heard them all if heardAll is set.
	leaderless int
	heardAll   bool
}

// addTo counts the vacancy's losses, less the posts that the leader went on to store before it ended.
func (v vacancy) addTo(losses *losses, stored int) {
	waiting := int(v.leader.Waiting) - stored
	leaderless := v.leaderless
	if v.heardAll && waiting < 0 {
		leaderless += waiting
	}
	losses.add("", lostWithLeader, waiting, nil)
	losses.add("", lostWithoutLeader, leaderless, nil)
}

// reportVacancy counts what was lost before this process began to lead.
func (g *Gateway) reportVacancy(ctx context.Context, before vacancy) {
	if before.leader.Waiting == 0 && before.leaderless == 0 {
		return
	}
	before.addTo(&g.losses, g.storedSince(ctx, before.leader))
	g.reportLosses()
}

var errLaterEpoch = errors.New("a later epoch begins here")

// storedSince counts in the journal the posts that a leader stored after publishing its progress.
func (g *Gateway) storedSince(ctx context.Context, reported progress) (count int) {
	const patience = 10 * time.Second
	if reported.Stored.Sequence == 0 {
		return 0
	}
	// The count is needed even if this process stops leading meanwhile.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	err := rebuild.Each(ctx, g.ReadJournal, reported.Stored, func(record rebuild.Decoded) error {
		if record.End.Epoch != reported.Stored.Epoch {
			return errLaterEpoch
		}
		for i, entry := range record.Entries {
			if entry.Cause.GetUnanswered() && record.First+uint64(i) > reported.Position {
				count++
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, errLaterEpoch) {
		g.Logger.Warn("the count of lost posts may include some that are stored", "error", err)
	}
	return count
}
