package relay

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/core/content"
)

const (
	// leaderLease is how long a sink publishes before it makes sure again that its broker leads.
	leaderLease = 2 * time.Second
	// maxRaces is how often in raceWindow a sink lets other publishers go first.
	maxRaces   = 8
	raceWindow = 10 * time.Second
)

// errOvertaken means that a stream has stored something since the sink last looked.
var errOvertaken = errors.New("the stream has moved on")

// fence adds a condition to a publish: the stream must have stored nothing since the sink last looked. A leader that
// froze or was cut off cannot know that another has gone on, but the stream does. The condition also covers a window
// that got no answer, and may still be on its way.
func (s *sink) fence(ctx context.Context, to *target, outgoing *nats.Msg, message *content.Loaded) error {
	switch {
	case !s.needsFence(to, message):
	case to.info.Config.RePublish != nil:
		// The copy would keep the condition, for which a stream that takes it would drop it.
	case to.isContested():
		// No condition would ever hold.
	case to.renames(), !to.hasOtherWriters && coversAll([]string{s.name}, to.info.Config.Subjects):
		outgoing.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(to.checked, 10))
	default:
		// A condition on all the sink's subjects would have the server walk them at each message.
		last, err := to.get(ctx, server.JSApiMsgGetRequest{LastFor: outgoing.Subject})
		if err != nil {
			return err
		}
		if last.sequence > to.checked {
			return errOvertaken
		}
		outgoing.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(last.sequence, 10))
	}
	return nil
}

// needsFence reports whether another leader, or a publish of unknown fate, may store the message too.
func (s *sink) needsFence(to *target, message *content.Loaded) bool {
	return s.Shared || !to.settled && message.Id <= s.tried
}

// isContested reports whether others publish on the sink's subjects without a pause.
func (t *target) isContested() bool { return t.races >= maxRaces }

func (t *target) forgetOldRaces() {
	if time.Since(t.racingSince) > raceWindow {
		t.races = 0
	}
}

func isConditional(outgoing *nats.Msg) bool {
	return outgoing.Header.Get(jetstream.ExpectedLastSeqHeader) != "" ||
		outgoing.Header.Get(jetstream.ExpectedLastSubjSeqHeader) != ""
}

func isFenced(err error) bool {
	return isAPIError(err, server.JSStreamWrongLastSequenceErrF) ||
		isAPIError(err, server.JSStreamWrongLastSequenceConstantErr)
}

// handleOvertaken finds out who has overtaken a message: another leader, or some other publisher.
func (s *sink) handleOvertaken(ctx context.Context, to *target, message *content.Loaded) error {
	s.tried = max(s.tried, message.Id)
	if err := s.resume(ctx, to, message); err != nil || s.stored >= message.Id {
		return err
	}
	if to.races == 0 {
		to.racingSince = time.Now()
	}
	to.races++
	to.hasOtherWriters = true
	return nil
}
