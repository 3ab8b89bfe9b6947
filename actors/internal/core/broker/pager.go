package broker

import (
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/messages"
)

// pager tells a listing when its page is full.
type pager struct {
	itemsLeft, scansLeft, bytesLeft int
	next                            *messages.Paged
}

func (b *Broker) newPager(page messages.Page, next *messages.Paged) (*pager, *messages.Error) {
	if page.Limit < 0 || page.Limit > messages.MaxPage {
		return nil, messages.BadRequest.Errorf("limit must be from 1 to %d", messages.MaxPage)
	}
	if page.Limit == 0 {
		page.Limit = messages.DefaultPage
	}
	bytesLeft := b.config.Limits.ReplyBytes() - jsonsize.Page()
	return &pager{itemsLeft: page.Limit, scansLeft: messages.MaxScan, bytesLeft: bytesLeft, next: next}, nil
}

// scan reports whether the listing may look at one more item. If not, the next page starts there.
func (p *pager) scan(cursor string) bool {
	p.scansLeft--
	if p.scansLeft < 0 {
		p.next.Next = cursor
	}
	return p.scansLeft >= 0
}

// spend takes space for something that is not paged.
func (p *pager) spend(size int) { p.bytesLeft -= size }

// take reports whether an item of this size fits. If not, the next page starts there.
func (p *pager) take(cursor string, size int) bool {
	if p.itemsLeft == 0 || size > p.bytesLeft {
		p.next.Next = cursor
		return false
	}
	p.itemsLeft--
	p.bytesLeft -= size
	return true
}

func badCursor(after string) *messages.Error {
	return messages.BadRequest.Errorf("after %s is not the next of an earlier page", messages.Quote(after))
}
