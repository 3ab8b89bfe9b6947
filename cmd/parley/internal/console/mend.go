package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// These commands take no filter, but the very groups or letters that the operator has confirmed. So
// they touch nothing that failed while the question was open.

// groupsAtOnce lets the commands for many groups share the journal's writes.
const groupsAtOnce = 64

// outcome tells what a command has done. It may have done a part.
type outcome struct {
	Count int `json:"count"`
	// Why tells of the first that it passed over, as that had changed meanwhile.
	Why string `json:"why,omitzero"`
	// Failure tells why it stopped.
	Failure string `json:"failure,omitzero"`
}

// confirmedGroup is a group as the operator saw it.
type confirmedGroup struct {
	Service string               `json:"service"`
	Name    string               `json:"name"`
	Status  messages.GroupStatus `json:"status"`
	Message string               `json:"message"`
}

type confirmedGroups struct {
	Groups []confirmedGroup `json:"groups"`
}

// filter holds a parked group to that status. One that is retrying changes its own all the time.
func (g *confirmedGroup) filter() messages.GroupFilter {
	filter := messages.GroupFilter{Service: g.Service, Group: g.Name}
	if g.Status == messages.GroupParked {
		filter.Status = g.Status
	}
	return filter
}

func resumeGroups(ctx context.Context, admin *client.Admin, request confirmedGroups) (*outcome, error) {
	return request.each(func(g *confirmedGroup) (*messages.Affected, error) {
		return admin.Resume(ctx, messages.Resume{GroupFilter: g.filter()})
	})
}

func skipGroups(ctx context.Context, admin *client.Admin, request confirmedGroups) (*outcome, error) {
	if slices.ContainsFunc(request.Groups, func(g confirmedGroup) bool { return g.Message == "" }) {
		return nil, messages.BadRequest.Errorf("name the message to skip in each group")
	}
	return request.each(func(g *confirmedGroup) (*messages.Affected, error) {
		return admin.Skip(ctx, messages.Skip{GroupFilter: g.filter(), Message: g.Message})
	})
}

// each waits for the commands that are on their way when one fails, so that its count is right.
func (c confirmedGroups) each(mend func(*confirmedGroup) (*messages.Affected, error)) (*outcome, error) {
	// Without a name, a command would be for the service's queue, or for all its parked groups.
	if slices.ContainsFunc(c.Groups, func(g confirmedGroup) bool { return g.Name == "" }) {
		return nil, messages.BadRequest.Errorf("name each group")
	}
	var done outcome
	var mutex sync.Mutex
	running, failed := errgroup.WithContext(context.Background())
	running.SetLimit(groupsAtOnce)
	for _, g := range c.Groups {
		if failed.Err() != nil {
			break
		}
		running.Go(func() error {
			affected, err := mend(&g)
			mutex.Lock()
			defer mutex.Unlock()
			return done.add(&g, affected, err)
		})
	}
	if err := running.Wait(); err != nil {
		done.Failure = asRefusal(err).Message
	}
	return &done, nil
}

func (o *outcome) add(g *confirmedGroup, affected *messages.Affected, err error) error {
	switch {
	case errors.Is(err, messages.NotFound), errors.Is(err, messages.Conflict), errors.Is(err, messages.GroupLocked):
		o.Why = cmp.Or(o.Why, asRefusal(err).Message)
	case err != nil:
		return err
	case affected.Count == 0:
		o.Why = cmp.Or(o.Why, fmt.Sprintf("group %s is no longer %s", messages.Quote(g.Name), g.Status))
	default:
		o.Count += affected.Count
	}
	return nil
}

type confirmedLetters struct {
	IDs []uint64 `json:"ids"`
}

type redriveRequest struct {
	confirmedLetters
	To string `json:"to"`
	// Body takes the place of the one letter's.
	Body *content `json:"body"`
}

func redriveLetters(ctx context.Context, admin *client.Admin, request redriveRequest) (*outcome, error) {
	redrive := messages.DeadRedrive{To: request.To}
	if request.Body != nil {
		var err error
		redrive.Body, err = request.Body.body()
		if err != nil {
			return nil, err
		}
	}
	return request.remaining(ctx, admin, func(letters messages.DeadSelection) (*messages.Affected, error) {
		redrive.DeadSelection = letters
		return admin.Redrive(ctx, redrive)
	})
}

func deleteLetters(ctx context.Context, admin *client.Admin, request confirmedLetters) (*outcome, error) {
	return request.remaining(ctx, admin, func(letters messages.DeadSelection) (*messages.Affected, error) {
		return admin.DeleteDead(ctx, messages.DeadDelete{DeadSelection: letters})
	})
}

// remaining runs a command on those that are still dead letters. The broker refuses all if one has gone.
func (c confirmedLetters) remaining(
	ctx context.Context, admin *client.Admin, run func(messages.DeadSelection) (*messages.Affected, error),
) (*outcome, error) {
	if len(c.IDs) == 0 {
		return nil, messages.BadRequest.Errorf("name the dead letters")
	}
	var done outcome
	for ids := c.IDs; len(ids) > 0; {
		affected, refusal := run(messages.DeadSelection{DeadFilter: messages.DeadFilter{IDs: ids}})
		if refusal == nil {
			done.Count = affected.Count
			break
		}
		if !errors.Is(refusal, messages.NotFound) {
			return nil, refusal
		}
		left, err := stillDead(ctx, admin, ids)
		if err != nil || len(left) == len(ids) {
			return nil, cmp.Or(err, refusal)
		}
		ids = left
		done.Why = "somebody else has redriven or deleted the rest"
	}
	return &done, nil
}

func stillDead(ctx context.Context, admin *client.Admin, ids []uint64) (left []uint64, _ error) {
	query := messages.DeadQuery{DeadFilter: messages.DeadFilter{IDs: ids}, Page: messages.Page{Limit: messages.MaxPage}}
	for page, err := range client.Pages(ctx, admin.DeadLetters, query) {
		if err != nil {
			return nil, err
		}
		for _, letter := range page.DeadLetters {
			left = append(left, letter.ID)
		}
	}
	return left, nil
}
