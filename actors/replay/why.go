package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// maxWhyGroups bounds the groups that one explanation looks at.
const maxWhyGroups = 50

// Explanation tells what a group waits for.
type Explanation struct {
	// Findings start with the group itself. One that waits for a peer is followed by that peer's, a level deeper.
	Findings []Finding `json:"findings"`
	// Cut tells that there were more groups to look at.
	Cut bool `json:"cut,omitzero"`
}

// Obstacle is what keeps a group from going on.
type Obstacle string

// The obstacles.
const (
	IsParked       Obstacle = "parked"
	IsRetrying     Obstacle = "retrying"
	IsLocked       Obstacle = "locked"
	IsPaused       Obstacle = "paused"
	HasNoReader    Obstacle = "no_reader"
	IsInLine       Obstacle = "in_line"
	WaitsForPeer   Obstacle = "waits_for_peer"
	WaitsForTimer  Obstacle = "waits_for_timer"
	OwesAnswer     Obstacle = "owes_answer"
	HasNotEnded    Obstacle = "not_ended"
	HasNoPeer      Obstacle = "no_peer"
	HasDeadLetters Obstacle = "dead_letters"
	IsIdle         Obstacle = "idle"
	IsAbsent       Obstacle = "absent"
)

// Finding is one thing that a group waits for.
type Finding struct {
	// Depth counts the dialogs between it and the group asked about.
	Depth    int      `json:"depth"`
	Service  string   `json:"service"`
	Group    string   `json:"group"`
	Obstacle Obstacle `json:"obstacle"`
	// Text says it as a sentence.
	Text string `json:"text"`
	// Dialog is the one that it is about, and Handle the group's own for that.
	Dialog string `json:"dialog,omitzero"`
	Handle string `json:"handle,omitzero"`
	// Remedies are what an operator can do about it, the likeliest first.
	Remedies []Remedy `json:"remedies,omitzero"`
}

// Remedy is something to do to the service, group or handle of a finding.
type Remedy string

// The remedies.
const (
	ResumeGroup Remedy = "resume_group"
	SkipMessage Remedy = "skip"
	UnlockGroup Remedy = "unlock"
	ResumeQueue Remedy = "resume_queue"
	StartWorker Remedy = "start_worker"
	EndDialog   Remedy = "end_dialog"
	Redrive     Remedy = "redrive"
)

// Why follows a group's dialogs to whatever holds it up. Only a running broker can tell of locks
// and readers.
func Why(ctx context.Context, asked Broker, service, group string) (*Explanation, error) {
	_, past := asked.(*Moment)
	q := &inquiry{asked: asked, live: !past, seen: map[[2]string]bool{}, dialogs: map[string]bool{}}
	if err := q.explain(ctx, Finding{Service: service, Group: group}); err != nil {
		return nil, err
	}
	return &q.Explanation, nil
}

type inquiry struct {
	Explanation
	asked Broker
	live  bool
	// seen holds services with groups, and dialogs those that have been followed.
	seen    map[[2]string]bool
	dialogs map[string]bool
}

func (q *inquiry) find(at Finding, obstacle Obstacle, text string, remedies ...Remedy) {
	at.Obstacle, at.Remedies, at.Text = obstacle, remedies, fmt.Sprintf("%s %s %s", word(at.Service), word(at.Group), text)
	q.Findings = append(q.Findings, at)
}

func (q *inquiry) explain(ctx context.Context, at Finding) error {
	if q.seen[[2]string{at.Service, at.Group}] {
		return nil
	}
	if len(q.seen) == maxWhyGroups {
		q.Cut = true
		return nil
	}
	q.seen[[2]string{at.Service, at.Group}] = true
	group, err := findGroup(ctx, q.asked, at.Service, at.Group)
	if err != nil {
		return err
	}
	before := len(q.Findings)
	switch {
	case group == nil:
		q.find(at, IsAbsent, "does not exist: it has finished, or nothing has reached it.")
	case group.Status == messages.GroupIdle:
		err = q.explainIdle(ctx, at, group)
	default:
		err = q.explainBusy(ctx, at, group)
	}
	if err != nil {
		return err
	}
	if len(q.Findings) == before {
		q.find(at, IsIdle, "has no message to handle, and waits for nothing else.")
	}
	return q.explainDead(ctx, at)
}

func (q *inquiry) explainBusy(ctx context.Context, at Finding, group *messages.Group) error {
	status, err := q.asked.Status(ctx, messages.StatusQuery{Service: at.Service})
	if err != nil {
		return err
	}
	service := status.Services[0]
	if group.Depth > 0 {
		peeked, err := q.asked.Peek(ctx, messages.PeekQuery{Service: at.Service, Group: at.Group, Page: messages.Page{Limit: 1}})
		if err != nil {
			return err
		}
		if len(peeked.Groups) > 0 && len(peeked.Groups[0].Messages) > 0 {
			at.Dialog = peeked.Groups[0].Messages[0].Dialog
		}
	}
	waiting := "has " + counted(group.Depth, "message")
	switch {
	case group.Status == messages.GroupParked:
		q.find(at, IsParked, fmt.Sprintf("is parked after %s: %s", counted(group.Attempts, "attempt"), group.Reason), ResumeGroup, SkipMessage)
	case group.Status == messages.GroupRetrying:
		q.find(at, IsRetrying, fmt.Sprintf("will be tried again at %s, after %s%s", spellTime(group.RetryAt), counted(group.Attempts, "attempt"), because(group.Reason)), ResumeGroup, SkipMessage)
	case group.Status == messages.GroupStatusLocked:
		q.find(at, IsLocked, fmt.Sprintf("is locked by client %s until %s.", messages.Quote(group.LockedBy), spellTime(group.LockedUntil)), UnlockGroup)
	case service.Paused:
	case !q.live:
		q.find(at, IsInLine, waiting+" ready for a worker. Only a running broker knows of locks and readers.")
	case service.Readers+service.Locked == 0:
		q.find(at, HasNoReader, waiting+" ready, and no worker is reading the service.", StartWorker)
	default:
		q.find(at, IsInLine, fmt.Sprintf("%s ready, and waits its turn: workers hold %s, and %d are in line.", waiting, counted(service.Locked, "group"), service.Ready), StartWorker)
	}
	if service.Paused {
		q.find(at, IsPaused, waiting+" in a queue that is paused"+because(service.PauseReason), ResumeQueue)
	}
	return nil
}

func (q *inquiry) explainIdle(ctx context.Context, at Finding, group *messages.Group) error {
	endpoints, err := endpointsOf(ctx, q.asked, at.Service, group)
	if err != nil {
		return err
	}
	q.Cut = q.Cut || len(endpoints) < group.Endpoints
	for _, own := range endpoints {
		if q.dialogs[own.Dialog] || own.OneWay {
			continue
		}
		q.dialogs[own.Dialog] = true
		if err := q.explainDialog(ctx, at, own.Endpoint); err != nil {
			return err
		}
	}
	if !group.Deadline.IsZero() {
		q.find(at, WaitsForTimer, fmt.Sprintf("has a timer, delay or lifetime that falls due at %s.", spellTime(group.Deadline)))
	}
	return nil
}

func (q *inquiry) explainDialog(ctx context.Context, at Finding, own messages.Endpoint) error {
	if at.Dialog, at.Handle = own.Dialog, own.Handle; own.Status != messages.EndpointOpen {
		q.find(at, HasNotEnded, fmt.Sprintf("has not ended its side of %s, which has been over since %s.", own.Dialog, spellTime(own.Since)), EndDialog)
		return nil
	}
	if own.Peer == messages.FromCall {
		// That side is the broker's, and no service that could be asked about.
		q.find(at, OwesAnswer, fmt.Sprintf("owes an answer to the call on %s.", own.Dialog), EndDialog)
		return nil
	}
	sides, err := q.asked.Dialogs(ctx, messages.DialogsQuery{Dialog: own.Dialog})
	if err != nil {
		return err
	}
	other := slices.IndexFunc(sides.Endpoints, func(side messages.PlacedEndpoint) bool { return side.Role != own.Role })
	if other < 0 {
		q.find(at, HasNoPeer, fmt.Sprintf("has %s open, but %s has no side of it: nothing was sent, or it cleaned up.", own.Dialog, word(own.Peer)), EndDialog)
		return nil
	}
	peer := sides.Endpoints[other]
	q.find(at, WaitsForPeer, fmt.Sprintf("waits for %s %s on %s.", word(peer.Service), word(peer.Group), own.Dialog))
	return q.explain(ctx, Finding{Depth: at.Depth + 1, Service: peer.Service, Group: peer.Group})
}

func (q *inquiry) explainDead(ctx context.Context, at Finding) error {
	query := messages.DeadQuery{DeadFilter: messages.DeadFilter{Service: at.Service, Group: at.Group}, Page: messages.Page{Limit: 1}}
	for page, err := range client.Pages(ctx, q.asked.DeadLetters, query) {
		if err != nil {
			return err
		}
		for _, first := range page.DeadLetters {
			at.Dialog = first.Dialog
			q.find(at, HasDeadLetters, fmt.Sprintf("has dead letters; the first is %d (%s)%s", first.ID, first.Cause, because(first.Reason)), Redrive)
			return nil
		}
	}
	return nil
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
