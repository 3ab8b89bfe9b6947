package relay

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/content"
)

// clockMargin is how far the clocks of a broker and a server may have drifted or jumped apart.
const clockMargin = 5 * time.Minute

// publishID is what the Nats-Msg-Id of a message holds. The time tells the message from one of an
// earlier broker with the same name.
type publishID struct {
	message uint64
	sentAt  int64
}

func idOf(message *content.Loaded) publishID { return publishID{message.Id, message.SentAt} }

// format must never change, since messages that earlier releases published are found by this text.
func (id publishID) format(broker string) string {
	text := make([]byte, 0, 64)
	text = append(text, "parley."...)
	text = append(text, broker...)
	text = strconv.AppendUint(append(text, '.'), id.message, 10)
	text = strconv.AppendInt(append(text, '.'), id.sentAt, 10)
	return string(text)
}

func parsePublishID(broker, text string) (id publishID, ours bool) {
	numbers, ours := strings.CutPrefix(text, "parley."+broker+".")
	if !ours {
		return id, false
	}
	_, err := fmt.Sscanf(numbers, "%d.%d", &id.message, &id.sentAt)
	return id, err == nil
}

// resume finds out which of the waiting messages, from the first on, a stream holds already. The
// duplicate window cannot be relied on for that, since an outage may outlast it.
func (s *sink) resume(ctx context.Context, to *target, first *content.Loaded) error {
	found := make(chan broker.Backlog, 1)
	if err := s.Engine.Do(ctx, func(b *broker.Broker) { found <- b.Backlog(s.name) }); err != nil {
		return err
	}
	backlog := <-found
	defer backlog.Close()
	to.clockOffset = time.Until(backlog.Now)
	var unreadable error
	waits := func(id publishID) bool {
		held, err := backlog.Holds(id.message, id.sentAt)
		unreadable = cmp.Or(unreadable, err)
		return held
	}
	checked := to.checked
	err := s.catchUp(ctx, to, first, waits)
	if unreadable != nil {
		to.checked = checked
	}
	if err := cmp.Or(err, unreadable); err != nil {
		to.invalidate()
		return fmt.Errorf("read stream %s, to see what it holds: %w", to.name, err)
	}
	to.upToDate = true
	return nil
}

// catchUp looks at what a stream has stored since it was last checked. Messages go out in order,
// so the last one that waits and is there tells that all before it have been stored.
func (s *sink) catchUp(ctx context.Context, to *target, first *content.Loaded, waits func(publishID) bool) error {
	if err := s.reopen(ctx, to); err != nil {
		return err
	}
	state := &to.info.State
	if first.Id > s.tried {
		to.checked = state.LastSeq
		return nil
	}
	subjects := to.storedUnder(s.name)
	// No message is stored before it is sent, whichever of the two clocks is right.
	serverLag := time.Now().Add(to.clockOffset).Sub(to.info.TimeStamp)
	earliest := time.Unix(0, first.SentAt).Add(-max(serverLag, 0) - clockMargin)
	oldest := max(to.checked+1, state.FirstSeq)
	// The search goes back from the end in growing spans, since the answer is mostly near it.
	done := false
	through := state.LastSeq
	for span := uint64(1); !done && through >= oldest; span *= 8 {
		from := through + 1 - min(span, through+1-oldest)
		err := to.scan(ctx, subjects, from, through, func(message scanned) {
			id, ours := parsePublishID(s.Broker, message.id)
			held := ours && waits(id)
			if held {
				s.stored = max(s.stored, id.message)
			}
			// Among other sinks' messages, an earlier one would tell nothing.
			earlier := ours && id.message < first.Id && subjects == s.name
			done = done || held || earlier || message.storedAt.Before(earliest)
		})
		if err != nil {
			return err
		}
		through = from - 1
	}
	to.checked = state.LastSeq
	return nil
}
