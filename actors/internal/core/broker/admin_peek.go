package broker

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/messages"
)

// peek lists waiting messages. Its cursor is "offset/group", since a page may end within a group.
func (b *Broker) peek(query *messages.PeekQuery) (*messages.Peeked, *messages.Error) {
	list := &messages.Peeked{Groups: []messages.PeekedGroup{}}
	pager, badPage := b.newPager(query.Page, &list.Paged)
	if refusal := cmp.Or(b.checkService(query.Service), badPage); refusal != nil {
		return nil, refusal
	}
	passedText, first, _ := strings.Cut(cmp.Or(query.After, "0/"+query.Group), "/")
	passed, err := strconv.ParseUint(passedText, 10, 31)
	if err != nil {
		return nil, badCursor(query.After)
	}
	named := group.Name{Owner: query.Service, Name: query.Group}
	if query.Group != "" && !b.isListed(named) {
		return nil, noGroup(named)
	}
	for standing := range b.scheduler.Groups(query.Service, first) {
		name := standing.Name.Name
		if !matches(query.Group, name) || !pager.scan("0/"+name) {
			break
		}
		offset := 0
		if name == first {
			offset = int(passed)
		}
		if standing.Depth > offset || query.Group != "" {
			b.peekGroup(list, pager, &standing, offset, query.Group != "")
		}
		if list.Next != "" {
			break
		}
	}
	return list, nil
}

// peekGroup adds a group's messages to a page, from an offset on.
func (b *Broker) peekGroup(list *messages.Peeked, pager *pager, g *scheduler.Standing, offset int, evenIfNone bool) {
	selected := &group.Select{Max: pager.itemsLeft, Peek: true, Offset: offset, BytesLeft: pager.bytesLeft}
	b.groups.Ask(g.Name, selected)
	shown := selected.Delivery
	peeked := messages.PeekedGroup{
		Group: g.Name.Name, Status: b.groupStatus(g), Version: shown.Version, Offset: offset, Messages: shown.Messages,
	}
	if selected.OutOfSpace && len(shown.Messages) == 0 && len(list.Groups) == 0 {
		// No later page would have more room.
		pager.spend(jsonsize.Delivery(peeked.Group, 0))
		peeked.TooLarge = true
		list.Groups = append(list.Groups, peeked)
		return
	}
	pager.itemsLeft -= len(shown.Messages)
	pager.bytesLeft = selected.BytesLeft
	if len(shown.Messages) > 0 || evenIfNone {
		peeked.State = shown.State
		list.Groups = append(list.Groups, peeked)
	}
	if reached := offset + len(shown.Messages); reached < g.Depth {
		list.Next = strconv.Itoa(reached) + "/" + peeked.Group
	}
}
