package broker

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/parley/parley/actors/internal/core/deadletters"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (b *Broker) showDead(query *messages.DeadShow) (*messages.DeadLetter, *messages.Error) {
	letter, found := b.dead.Get(query.ID)
	if !found {
		return nil, noDeadLetter(query.ID)
	}
	shown := b.dead.Describe(letter)
	body := b.holdings.Read(letter.Message.Body)
	shown.Body = letter.Message.Form.Body(body)
	shown.Headers = letter.Message.Headers
	if shown.Validate(b.config.Limits) != nil {
		rest := body[min(query.Offset, uint64(shown.Size)):]
		shown.Body = messages.Body{Binary: rest[:min(len(rest), b.config.Limits.BodyBytes())]}
	}
	return &shown, nil
}

func noDeadLetter(id uint64) *messages.Error {
	return messages.NotFound.Errorf("there is no dead letter %d; parley dead list shows those there are", id)
}

// prepareFilter refuses a mistaken filter, and sorts its ids.
func (b *Broker) prepareFilter(filter *messages.DeadFilter) *messages.Error {
	if refusal := messages.CheckSpan("older_than", filter.OlderThan); refusal != nil {
		return refusal
	}
	slices.Sort(filter.IDs)
	filter.IDs = slices.Compact(filter.IDs)
	if filter.Service != "" && b.dead.Count(filter.Service) == 0 {
		if _, refusal := b.catalog.Service(filter.Service); refusal != nil {
			return refusal
		}
	}
	return messages.CheckChoice("cause", filter.Cause,
		messages.DeadUnread, messages.DeadUndelivered, messages.DeadSkipped, messages.DeadFailed,
		messages.DeadDropped, messages.DeadRejected, messages.DeadInvalid, messages.DeadMissed)
}

// scanDead passes on dead letters from an id on, with whether the filter picks them.
func (b *Broker) scanDead(
	filter *messages.DeadFilter, from uint64, each func(letter deadletters.Letter, picked bool) bool,
) {
	visit := func(letter deadletters.Letter) bool {
		return each(letter, matches(filter.Service, letter.Service) && matches(filter.Group, letter.Group) &&
			matches(filter.Type, letter.Message.Type) && matches(string(filter.Cause), letter.Cause) &&
			strings.Contains(letter.Reason, filter.Reason) && b.age(letter.At) >= filter.OlderThan)
	}
	if filter.IDs == nil {
		b.dead.From(from)(visit)
		return
	}
	first, _ := slices.BinarySearch(filter.IDs, from)
	for _, id := range filter.IDs[first:] {
		if letter, found := b.dead.Get(id); found && !visit(letter) {
			return
		}
	}
}

func (b *Broker) listDead(query *messages.DeadQuery) (*messages.DeadLetters, *messages.Error) {
	list := &messages.DeadLetters{DeadLetters: []messages.DeadLetter{}}
	pager, badPage := b.newPager(query.Page, &list.Paged)
	if refusal := cmp.Or(badPage, b.prepareFilter(&query.DeadFilter)); refusal != nil {
		return nil, refusal
	}
	from, err := strconv.ParseUint(cmp.Or(query.After, "0"), 10, 64)
	if err != nil {
		return nil, badCursor(query.After)
	}
	b.scanDead(&query.DeadFilter, from, func(letter deadletters.Letter, picked bool) bool {
		cursor := strconv.FormatUint(letter.Message.Id, 10)
		if !picked {
			return pager.scan(cursor)
		}
		shown := b.dead.Describe(letter)
		if !pager.take(cursor, jsonsize.Measure(&shown)) {
			return false
		}
		list.DeadLetters = append(list.DeadLetters, shown)
		return true
	})
	return list, nil
}

// deadWalk goes through the dead letters that a selection picks, in bounded steps.
type deadWalk struct {
	filter *messages.DeadFilter
	// last keeps the walk from chasing letters that die again after their redrive.
	next, last uint64
	// readOnly tells that the letters stay.
	readOnly bool
}

func (b *Broker) walkDead(selection *messages.DeadSelection) (*deadWalk, *messages.Error) {
	f := &selection.DeadFilter
	if !selection.All && f.IDs == nil && f.Service+f.Group+f.Type+f.Reason+string(f.Cause) == "" && f.OlderThan == 0 {
		return nil, messages.BadRequest.Errorf("say which dead letters: give ids, a filter or all")
	}
	if len(f.IDs) > messages.MaxOps {
		return nil, messages.TooLarge.Errorf("there are %d ids; the limit is %d", len(f.IDs), messages.MaxOps)
	}
	for _, id := range f.IDs {
		if _, found := b.dead.Get(id); !found {
			return nil, noDeadLetter(id)
		}
	}
	return &deadWalk{filter: f, last: b.progress.Get().message}, b.prepareFilter(f)
}

func (b *Broker) stepDead(walk *deadWalk) (letters []deadletters.Letter, done bool) {
	var scans, bytes int
	var lastBody uint64
	done = true
	b.scanDead(walk.filter, walk.next, func(letter deadletters.Letter, picked bool) bool {
		if letter.Message.Id > walk.last {
			return false
		}
		walk.next = letter.Message.Id + 1
		scans++
		if picked {
			letters = append(letters, letter)
			bytes += letter.Message.SizeVT()
			// The letters of one send share their body, which an entry holds once.
			if body := letter.Message.Body; body.ID() == 0 || body.ID() != lastBody {
				bytes += b.holdings.Size(body)
				lastBody = body.ID()
			}
		}
		done = scans < messages.MaxScan && len(letters) < messages.SweepStep && bytes < messages.MaxEntryBytes/16
		return done
	})
	if !walk.readOnly {
		b.tables.Preload(func() { b.wantLetters(letters) })
	}
	return letters, done
}

func (b *Broker) deleteDead(caller *Caller, request *messages.DeadDelete) *messages.Error {
	walk, refusal := b.walkDead(&request.DeadSelection)
	if refusal != nil {
		return refusal
	}
	walk.readOnly = request.DryRun
	b.bulk(caller, messages.VerbDeadDelete, func(affected *tally) (bool, *messages.Error) {
		letters, done := b.stepDead(walk)
		for _, letter := range letters {
			affected.add(strconv.FormatUint(letter.Message.Id, 10))
			if !request.DryRun {
				b.dead.Remove(&events.DeadLetterRemoved{Id: letter.Message.Id})
			}
		}
		return done, nil
	})
	return nil
}
