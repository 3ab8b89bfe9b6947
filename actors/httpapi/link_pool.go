package httpapi

import (
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/parley/parley/messages"
)

// linkPool keeps a link for each login that NATS has accepted. NATS closes one whose credentials are revoked or
// expire, so the next request with them is checked anew.
type linkPool struct {
	connect func(...nats.Option) (*nats.Conn, error)
	limit   int
	opening singleflight.Group
	logins  *semaphore.Weighted

	mutex sync.Mutex
	// links is nil once the pool is closed.
	links map[login]*pooledLink
	uses  uint64
}

type pooledLink struct {
	*link
	borrowers int
	// lastUse orders the links by when they were last borrowed.
	lastUse uint64
}

func newLinkPool(connect func(...nats.Option) (*nats.Conn, error), bounds limits) *linkPool {
	return &linkPool{
		connect: connect, limit: bounds.links, logins: semaphore.NewWeighted(maxLoginsAtOnce),
		links: map[login]*pooledLink{},
	}
}

// borrow returns a link, which must be given back.
func (p *linkPool) borrow(who login) (*pooledLink, *failure) {
	if found := p.find(who); found != nil {
		return found, nil
	}
	outcome, _, _ := p.opening.Do(fmt.Sprintf("%q", who), func() (any, error) { return p.open(who), nil })
	if failed, _ := outcome.(*failure); failed != nil {
		return nil, failed
	}
	if found := p.find(who); found != nil {
		return found, nil
	}
	return nil, refuse(messages.Busy.Errorf("the connection to NATS was closed; send the request again"))
}

func (p *linkPool) find(who login) *pooledLink {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	found := p.links[who]
	if found == nil || found.isClosed() {
		return nil
	}
	p.uses++
	found.lastUse = p.uses
	found.borrowers++
	return found
}

func (p *linkPool) giveBack(borrowed *pooledLink) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	borrowed.borrowers--
}

func (p *linkPool) open(who login) *failure {
	// Another request may have opened it since this one looked.
	if found := p.find(who); found != nil {
		p.giveBack(found)
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), loginTime)
	defer cancel()
	if p.logins.Acquire(ctx, 1) != nil {
		return refuse(messages.Busy.Errorf("too many callers are logging in; send the request again"))
	}
	defer p.logins.Release(1)
	opened, failed := openLink(p.connect, who)
	if failed != nil {
		return failed
	}
	surplus := p.add(who, opened)
	if surplus != nil {
		surplus.conn.Close()
	}
	if surplus == opened {
		return refuse(messages.Busy.Errorf("%d users have requests under way, which is the limit", p.limit))
	}
	return nil
}

// add returns the link that has to go, if any: the one longest unused, or else the new one.
func (p *linkPool) add(who login, opened *link) (surplus *link) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.links == nil {
		return opened
	}
	delete(p.links, who)
	if len(p.links) >= p.limit {
		oldest, found := p.longestUnused()
		if !found {
			return opened
		}
		surplus = p.links[oldest].link
		delete(p.links, oldest)
	}
	p.uses++
	p.links[who] = &pooledLink{link: opened, lastUse: p.uses}
	return surplus
}

func (p *linkPool) longestUnused() (oldest login, found bool) {
	for who, candidate := range p.links {
		if candidate.borrowers == 0 && (!found || candidate.lastUse < p.links[oldest].lastUse) {
			oldest = who
			found = true
		}
	}
	return oldest, found
}

func (p *linkPool) close() {
	p.mutex.Lock()
	links := p.links
	p.links = nil
	p.mutex.Unlock()
	for _, open := range links {
		open.conn.Close()
	}
}
