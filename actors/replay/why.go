package replay

import (
	"context"
	"errors"
	"fmt"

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
	IsParked        Obstacle = "parked"
	IsRetrying      Obstacle = "retrying"
	IsReleased      Obstacle = "released"
	IsLocked        Obstacle = "locked"
	IsPaused        Obstacle = "paused"
	IsAtQuota       Obstacle = "at_quota"
	IsLimited       Obstacle = "limited"
	HasNoReader     Obstacle = "no_reader"
	IsInLine        Obstacle = "in_line"
	WaitsForPeer    Obstacle = "waits_for_peer"
	WaitsForTimer   Obstacle = "waits_for_timer"
	WaitsForStep    Obstacle = "waits_for_step"
	RetriesStep     Obstacle = "retries_step"
	RunHasEnded     Obstacle = "run_ended"
	OwesAnswer      Obstacle = "owes_answer"
	HasNotEnded     Obstacle = "not_ended"
	SideWillGo      Obstacle = "will_go"
	SideHasGone     Obstacle = "has_gone"
	StateWillExpire Obstacle = "state_expires"
	StateHasExpired Obstacle = "state_expired"
	HasNoPeer       Obstacle = "no_peer"
	HasDeadLetters  Obstacle = "dead_letters"
	IsIdle          Obstacle = "idle"
	IsAbsent        Obstacle = "absent"
)

// Finding is one thing that a group waits for.
type Finding struct {
	// Depth counts the dialogs between it and the group asked about.
	Depth int `json:"depth"`
	// Broker is set if the group is on another than the one asked. Its names are then as that broker has them.
	Broker   string   `json:"broker,omitzero"`
	Service  string   `json:"service"`
	Group    string   `json:"group"`
	Obstacle Obstacle `json:"obstacle"`
	// Text says it as a sentence.
	Text string `json:"text"`
	// Detail is the further lines, such as a stack, of the reason with which Text ends.
	Detail string `json:"detail,omitzero"`
	// Dialog is the one that it is about, and Handle the group's own for that.
	Dialog string `json:"dialog,omitzero"`
	Handle string `json:"handle,omitzero"`
	// Message is the id of the group's first message, if that has failed or been released.
	Message string `json:"message,omitzero"`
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
// and readers, and of the limit that a group waits for, and only a [client.Admin] goes on to other brokers.
func Why(ctx context.Context, asked Broker, service, group string) (*Explanation, error) {
	past, _ := asked.(*Moment)
	q := &inquiry{
		asked: asked, past: past,
		seen: map[[3]string]bool{}, dialogs: map[string]bool{}, routes: map[string]bool{},
		absences: map[string]error{},
	}
	start, err := q.locate(ctx, service, group)
	if err != nil {
		return nil, err
	}
	if err := q.explain(ctx, start); err != nil {
		return nil, withBroker(start.Broker, err)
	}
	if err := q.markHandles(ctx); err != nil {
		return nil, err
	}
	if past != nil {
		if err := past.history.LookBack(ctx, &q.Explanation, AtPosition(past.Position)); err != nil {
			return nil, err
		}
	}
	return &q.Explanation, nil
}

type inquiry struct {
	Explanation
	asked Broker
	// past is the same, or nil for a running broker.
	past *Moment
	// seen holds brokers with services and groups. Dialogs and routes are those that have been told of.
	seen            map[[3]string]bool
	dialogs, routes map[string]bool
	// absences has the brokers that could not be asked.
	absences map[string]error
}

// about returns whom to ask about a subject. A moment then rebuilds no more than that.
func (q *inquiry) about(at Finding, of subject) Broker {
	if q.past == nil {
		return q.live(at.Broker)
	}
	return q.past.focused(of)
}

func (q *inquiry) aboutGroup(at Finding) Broker {
	return q.about(at, frontSubject(at.Service, at.Group))
}

func (q *inquiry) find(at Finding, obstacle Obstacle, text string, remedies ...Remedy) {
	at.Obstacle = obstacle
	at.Remedies = remedies
	at.Text = fmt.Sprintf("%s %s %s", quoteName(at.Service), quoteName(at.Group), text)
	if at.Broker != "" {
		at.Text = "At broker " + quoteName(at.Broker) + ", " + at.Text
	}
	q.Findings = append(q.Findings, at)
}

// findBecause ends a finding with a reason, if there is one.
func (q *inquiry) findBecause(at Finding, obstacle Obstacle, text, reason string, remedies ...Remedy) {
	first, rest := messages.SplitReason(reason)
	at.Detail = rest
	if first != "" {
		text += ": " + first
	}
	q.find(at, obstacle, text, remedies...)
}

func (q *inquiry) explain(ctx context.Context, at Finding) error {
	if q.seen[[3]string{at.Broker, at.Service, at.Group}] {
		return nil
	}
	if len(q.seen) == maxWhyGroups {
		q.Cut = true
		return nil
	}
	q.seen[[3]string{at.Broker, at.Service, at.Group}] = true
	group, err := findGroup(ctx, q.aboutGroup(at), at.Service, at.Group)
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
		if err == nil {
			_, err = q.explainRun(ctx, at)
		}
	}
	if err == nil && group != nil {
		err = q.explainExpiries(ctx, at, group)
	}
	if err != nil {
		return err
	}
	if len(q.Findings) == before {
		q.find(at, IsIdle, "has no message to handle, and waits for nothing else.")
	}
	if err := q.explainQuota(ctx, at); err != nil {
		return err
	}
	return q.explainDead(ctx, at)
}

// explainQuota tells if work for a group is being turned away, which may be why it has none.
func (q *inquiry) explainQuota(ctx context.Context, at Finding) error {
	if q.past != nil || messages.IsReserved(at.Service) {
		return nil
	}
	status, err := q.live(at.Broker).Status(ctx, messages.StatusQuery{Service: at.Service})
	if errors.Is(err, messages.UnknownService) {
		return nil
	}
	if err != nil {
		return err
	}
	if len(status.Services) == 0 {
		return nil
	}
	if service := status.Services[0]; service.AtQuota() {
		const text = "is in a service at its max_depth of %d: " +
			"new dialogs and posts for it get full, and its sources wait."
		q.find(at, IsAtQuota, fmt.Sprintf(text, service.MaxDepth))
	}
	return nil
}

func (q *inquiry) explainBusy(ctx context.Context, at Finding, group *messages.Group) error {
	status, err := q.aboutGroup(at).Status(ctx, messages.StatusQuery{Service: at.Service})
	if err != nil {
		return err
	}
	service := status.Services[0]
	var head messages.Message
	if group.Depth > 0 {
		query := messages.PeekQuery{Service: at.Service, Group: at.Group, Page: messages.Page{Limit: 1}}
		peeked, err := q.aboutGroup(at).Peek(ctx, query)
		if err != nil {
			return err
		}
		if len(peeked.Groups) > 0 && len(peeked.Groups[0].Messages) > 0 {
			head = peeked.Groups[0].Messages[0]
		}
	}
	at.Dialog = head.Dialog
	at.Message = group.Message
	waiting := "has " + counted(group.Depth, "message")
	// An error that nobody has read may be the whole answer.
	ready := func(obstacle Obstacle, text string, remedies ...Remedy) {
		var fault messages.DialogError
		if head.Type == messages.TypeError && messages.Decode(head.JSON, &fault) == nil {
			text += fmt.Sprintf(" The first is error %d on %s", fault.Code, head.Dialog)
		}
		q.findBecause(at, obstacle, waiting+text, fault.Description, remedies...)
	}
	switch {
	case group.Status == messages.GroupParked:
		text := "is parked" + afterAttempts(" ", group.Attempts)
		q.findBecause(at, IsParked, text, group.Reason, ResumeGroup, SkipMessage)
	case group.Status == messages.GroupRetrying:
		text := "will be tried again at " + formatTime(group.RetryAt)
		text += afterAttempts(", ", group.Attempts)
		if group.Attempts == 0 {
			text += ", as a worker asked when it let the group go."
		}
		q.findBecause(at, IsRetrying, text, group.Reason, ResumeGroup, SkipMessage)
	case group.Status == messages.GroupStatusLocked:
		const text = "is locked by client %s until %s."
		until := formatTime(group.LockedUntil)
		q.find(at, IsLocked, fmt.Sprintf(text, messages.Quote(group.LockedBy), until), UnlockGroup)
	case service.Paused:
	case group.Status == messages.GroupLimited:
		ready(IsLimited, " ready, and "+describeLimit(group))
	case q.past != nil:
		ready(IsInLine, " ready for a worker. Only a running broker knows of locks and readers.")
		if err := q.explainPastLimits(ctx, at); err != nil {
			return err
		}
	case service.Readers+service.Locked == 0:
		ready(HasNoReader, " ready, and no worker is reading the service.", StartWorker)
	default:
		const text = " ready, and waits its turn: workers hold %s, and %d are in line."
		ready(IsInLine, fmt.Sprintf(text, counted(service.Locked, "group"), service.Ready), StartWorker)
	}
	if group.Releases > 0 {
		times := counted(group.Releases, "time")
		text := fmt.Sprintf("has been let go %s since its last turn, which counts no attempt", times)
		q.findBecause(at, IsReleased, text, group.ReleaseReason)
	}
	if service.Paused {
		q.explainPause(at, waiting, &service)
	}
	return nil
}

func (q *inquiry) explainPause(at Finding, waiting string, service *messages.ServiceStatus) {
	switch service.PausedBy {
	case "":
		q.findBecause(at, IsPaused, waiting+" in a queue that is paused", service.PauseReason, ResumeQueue)
	case at.Group:
		const text = "has paused its queue, as its first message used up its attempts"
		q.findBecause(at, IsPaused, text, service.PauseReason, ResumeQueue, SkipMessage)
	default:
		text := waiting + " in a queue that group " + quoteName(service.PausedBy) + " has paused"
		q.findBecause(at, IsPaused, text, service.PauseReason, ResumeQueue)
	}
}

func (q *inquiry) explainIdle(ctx context.Context, at Finding, group *messages.Group) error {
	isRun, err := q.explainRun(ctx, at)
	if err != nil {
		return err
	}
	endpoints, err := endpointsOf(ctx, q.aboutGroup(at), at.Service, group)
	if err != nil {
		return err
	}
	q.Cut = q.Cut || len(endpoints) < group.Endpoints
	peers, err := q.findPeers(ctx, at, endpoints)
	if err != nil {
		return err
	}
	for _, own := range endpoints {
		if q.dialogs[dialogKey(at, &own)] || own.OneWay {
			continue
		}
		q.dialogs[dialogKey(at, &own)] = true
		if err := q.explainDialog(ctx, at, &own, peers[own.Dialog]); err != nil {
			return err
		}
	}
	// A run's timers are those of its steps.
	if !isRun && !group.Deadline.IsZero() && !isExpiry(group, endpoints) {
		text := fmt.Sprintf("has %s at %s.", nameDeadline(group, endpoints), formatTime(group.Deadline))
		q.find(at, WaitsForTimer, text)
	}
	return nil
}

// findPeers returns the other sides of the dialogs that have yet to be followed, by dialog.
func (q *inquiry) findPeers(
	ctx context.Context, at Finding, endpoints []messages.PlacedEndpoint,
) (map[string]*messages.PlacedEndpoint, error) {
	var dialogs []string
	roles := map[string]messages.Role{}
	for _, own := range endpoints {
		isLocal := own.PeerBroker == "" && !own.OneWay
		isNew := !q.dialogs[dialogKey(at, &own)]
		if isLocal && isNew && own.Status == messages.EndpointOpen && roles[own.Dialog] == "" {
			dialogs = append(dialogs, own.Dialog)
			roles[own.Dialog] = own.Role
		}
	}
	asked := q.about(at, dialogSubject(dialogs...))
	peers := map[string]*messages.PlacedEndpoint{}
	for _, dialog := range dialogs {
		sides, err := asked.Dialogs(ctx, messages.DialogsQuery{Dialog: dialog})
		if err != nil {
			return nil, err
		}
		for _, side := range sides.Endpoints {
			if side.Role != roles[dialog] {
				peers[dialog] = &side
			}
		}
	}
	return peers, nil
}

// nameDeadline tells what falls due first in a group. A deadline that no endpoint has is a timer of the group itself.
func nameDeadline(group *messages.Group, endpoints []messages.PlacedEndpoint) string {
	for _, own := range endpoints {
		switch timed := own.TimerAt.Equal(group.Deadline); {
		case timed && own.OneWay:
			return "a delayed post on " + own.Dialog + " that arrives"
		case timed:
			return "a timer on " + own.Dialog + " that fires"
		case own.ExpiresAt.Equal(group.Deadline):
			return "a lifetime on " + own.Dialog + " that runs out"
		}
	}
	if len(endpoints) < group.Endpoints {
		return "a timer, delay or lifetime that falls due"
	}
	return "a timer that fires"
}

func (q *inquiry) explainDialog(ctx context.Context, at Finding, own, peer *messages.PlacedEndpoint) error {
	at.Dialog = own.Dialog
	at.Handle = own.Handle
	if own.Status != messages.EndpointOpen {
		const text = "has not ended its side of %s, which has been over since %s."
		q.find(at, HasNotEnded, fmt.Sprintf(text, own.Dialog, formatTime(own.Since)), EndDialog)
		return nil
	}
	if own.Peer == messages.FromCall {
		// That side is the broker's, and no service that could be asked about.
		q.find(at, OwesAnswer, fmt.Sprintf("owes an answer to the call on %s.", own.Dialog), EndDialog)
		return nil
	}
	if own.PeerBroker != "" {
		return q.explainCrossing(ctx, at, own)
	}
	if peer == nil {
		q.findNoPeer(at, own.Peer)
		return nil
	}
	text := fmt.Sprintf("waits for %s %s on %s.", quoteName(peer.Service), quoteName(peer.Group), own.Dialog)
	q.find(at, WaitsForPeer, text)
	return q.explain(ctx, Finding{Depth: at.Depth + 1, Broker: at.Broker, Service: peer.Service, Group: peer.Group})
}

func (q *inquiry) findNoPeer(at Finding, peer string) {
	const text = "has %s open, but %s has no side of it: nothing was sent, or it cleaned up."
	q.find(at, HasNoPeer, fmt.Sprintf(text, at.Dialog, quoteName(peer)), EndDialog)
}

func (q *inquiry) explainDead(ctx context.Context, at Finding) error {
	query := messages.DeadQuery{
		DeadFilter: messages.DeadFilter{Service: at.Service, Group: at.Group},
		Page:       messages.Page{Limit: 1},
	}
	for page, err := range client.Pages(ctx, q.aboutGroup(at).DeadLetters, query) {
		if err != nil {
			return err
		}
		for _, first := range page.DeadLetters {
			at.Dialog = first.Dialog
			text := fmt.Sprintf("has dead letters; the first is %d (%s)", first.ID, first.Cause)
			q.findBecause(at, HasDeadLetters, text, first.Reason, Redrive)
			return nil
		}
	}
	return nil
}

// afterAttempts is empty for a message that waits though no worker has failed at it.
func afterAttempts(separator string, attempts int) string {
	if attempts == 0 {
		return ""
	}
	return separator + "after " + counted(attempts, "attempt")
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
