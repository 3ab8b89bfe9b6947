package broker

import "github.com/parley/parley/messages"

// pager tells a listing when its page is full.
type pager struct {
	left, scans, room int
	next              *messages.Paged
}

func (b *Broker) newPager(page messages.Page, next *messages.Paged) (*pager, *messages.Error) {
	const envelopeBytes = 8 * messages.MaxIDBytes
	if page.Limit < 0 || page.Limit > messages.MaxPage {
		return nil, messages.BadRequest.Errorf("limit must be from 1 to %d", messages.MaxPage)
	}
	if page.Limit == 0 {
		page.Limit = messages.DefaultPage
	}
	return &pager{left: page.Limit, scans: messages.MaxScan, room: b.config.Limits.ReplyBytes() - envelopeBytes, next: next}, nil
}

// scan reports whether the listing may look at one more item. If not, the next page starts there.
func (p *pager) scan(cursor string) bool {
	p.scans--
	if p.scans < 0 {
		p.next.Next = cursor
	}
	return p.scans >= 0
}

// itemBytes is the most that an item of a listing takes beside its texts.
const itemBytes = 512

// spend takes room for an item that is not paged.
func (p *pager) spend(size int) { p.room -= size + itemBytes }

// take reports whether an item of this size fits. If not, the next page starts there.
func (p *pager) take(cursor string, size int) bool {
	size += itemBytes
	if p.left == 0 || size > p.room {
		p.next.Next = cursor
		return false
	}
	p.left, p.room = p.left-1, p.room-size
	return true
}

func badCursor(after string) *messages.Error {
	return messages.BadRequest.Errorf("after %s is not the next of an earlier page", messages.Quote(after))
}
