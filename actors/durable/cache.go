package durable

import (
	"container/list"
	"sync"
	"time"
)

// runKey includes the broker, since the brokers of a spread service generate the same names.
type runKey struct{ broker, service, name string }

// cache has the runs that are between turns. A turn takes its run out, so no two can share one.
type cache struct {
	maxRuns, maxBytes int
	timeout           time.Duration

	mutex sync.Mutex
	byKey map[runKey]*list.Element
	// byAge has a [cached] for each run, the one that has waited longest first.
	byAge list.List
	bytes int
	// sweeper is set while its timer runs.
	sweeper *time.Timer
	// sweeping is held while the timer evicts.
	sweeping sync.Mutex
}

type cached struct {
	key   runKey
	run   *Run
	bytes int
	since time.Time
}

// take returns nil if the run is not there.
func (c *cache) take(key runKey) *Run {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if element := c.byKey[key]; element != nil {
		return c.remove(element)
	}
	return nil
}

// put keeps a run even if it is over the bounds by itself, or each of its turns would load all its records.
func (c *cache) put(key runKey, r *Run) {
	c.mutex.Lock()
	var evicted []*Run
	if element := c.byKey[key]; element != nil {
		evicted = append(evicted, c.remove(element))
	}
	entry := &cached{key: key, run: r, bytes: r.history.size + len(r.stored), since: time.Now()}
	for c.byAge.Len() > 0 && (c.byAge.Len() >= c.maxRuns || c.bytes+entry.bytes > c.maxBytes) {
		evicted = append(evicted, c.remove(c.byAge.Front()))
	}
	if c.byKey == nil {
		c.byKey = map[runKey]*list.Element{}
	}
	c.byKey[key] = c.byAge.PushBack(entry)
	c.bytes += entry.bytes
	if c.sweeper == nil {
		c.sweeper = time.AfterFunc(c.timeout, func() { c.evictOlder(time.Now().Add(-c.timeout)) })
	}
	c.mutex.Unlock()
	evictAll(evicted)
}

func (c *cache) remove(element *list.Element) *Run {
	entry, _ := c.byAge.Remove(element).(*cached)
	delete(c.byKey, entry.key)
	c.bytes -= entry.bytes
	return entry.run
}

func (c *cache) clear() { c.evictOlder(time.Now()) }

// evictOlder evicts the runs that have waited since a moment, and sets the timer for the next.
func (c *cache) evictOlder(moment time.Time) {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	c.mutex.Lock()
	var evicted []*Run
	for c.byAge.Len() > 0 && !c.oldest().since.After(moment) {
		evicted = append(evicted, c.remove(c.byAge.Front()))
	}
	if c.byAge.Len() > 0 {
		c.sweeper.Reset(c.timeout - time.Since(c.oldest().since))
	} else if c.sweeper != nil {
		c.sweeper.Stop()
		c.sweeper = nil
	}
	c.mutex.Unlock()
	evictAll(evicted)
}

func (c *cache) oldest() *cached {
	entry, _ := c.byAge.Front().Value.(*cached)
	return entry
}

// evictAll runs the functions' deferred calls, so it is called without the lock.
func evictAll(evicted []*Run) {
	for _, r := range evicted {
		r.evict()
	}
}
