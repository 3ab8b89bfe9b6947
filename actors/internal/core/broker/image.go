package broker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Image is all of a broker's stored state at one position. Another goroutine may use it. It holds a
// snapshot of the store until it is closed.
type Image struct {
	Position uint64
	// Bytes is about its size as a snapshot, before compression.
	Bytes uint64

	last  progress
	rows  table.Snapshot
	close func()
	// parts are opened by the first read.
	parts *parts
}

// Freeze returns the broker's image. It copies only the rows that have yet to be written back.
func (b *Broker) Freeze() *Image {
	rows := b.tables.Freeze()
	im := &Image{Position: b.Position(), Bytes: b.StateBytes(), last: *b.progress.Get(), rows: rows}
	im.close = sync.OnceFunc(func() { _ = rows.Close() }) // It was only read.
	// One whose taker has given up waiting would keep deleted rows on the disk.
	runtime.AddCleanup(im, func(closeRows func()) { closeRows() }, im.close)
	return im
}

// Time returns that of the image's last entry.
func (im *Image) Time() time.Time { return events.Time(im.last.time) }

// Close frees the image. Closing it again does nothing.
func (im *Image) Close() { im.close() }

func (im *Image) read(use func(*parts)) error {
	defer runtime.KeepAlive(im)
	return recovered(func() {
		if im.parts == nil {
			im.parts = new(newParts(table.Read(im.rows), nil))
		}
		use(im.parts)
	})
}

// Write passes on entries whose events rebuild the state, until each returns false. A body that several
// rows hold stands once, as an [events.BodyShared].
func (im *Image) Write(each func(*events.Entry) bool) error {
	return im.write(&chunker{each: each, share: true})
}

// errEnough unwinds a walk over the tables whose events are no longer wanted.
var errEnough = errors.New("no more entries are wanted")

func (im *Image) write(w *chunker) error {
	err := im.read(func(r *parts) {
		w.holdings = r.holdings
		w.last = &im.last
		w.start()
		r.writeOwn(w)
		if w.share {
			for body := range r.holdings.Shared {
				shared := &events.BodyShared{Id: body.ID(), Body: w.addContent(r.holdings.Read(body))}
				w.Add(&events.Event{Fact: &events.Event_BodyShared{BodyShared: shared}})
			}
		}
		r.writeParts(w)
		w.each(w.entry)
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (r *parts) writeOwn(w content.Writer) {
	declared := &events.CatalogChanged{Json: r.declared.Get().json}
	if declared.Json == nil {
		declared.Json = catalog.Empty().Encode()
	}
	w.Add(&events.Event{Fact: &events.Event_CatalogChanged{CatalogChanged: declared}})
	for _, restored := range r.progress.Get().restores {
		w.Add(&events.Event{Fact: &events.Event_Restored{Restored: restored}})
	}
	for _, contract := range r.contracts.All() {
		w.Add(&events.Event{Fact: &events.Event_ContractDefined{ContractDefined: *contract}})
	}
	for name, paused := range r.paused.All() {
		w.Add(&events.Event{Name: string(name), Fact: &events.Event_QueuePaused{QueuePaused: *paused}})
	}
	for _, cursor := range r.cursors.All() {
		w.Add(&events.Event{Fact: &events.Event_SourceAdvanced{SourceAdvanced: *cursor}})
	}
}

func (r *parts) writeParts(w content.Writer) {
	r.ticks.Write(w)
	r.groups.Write(w)
	r.scopes.Write(w)
	r.dead.Write(w)
	r.outboxes.Write(w)
	r.routes.Write(w)
	r.receipts.Write(w)
}

// chunker cuts a stream of events into entries of a handy size.
type chunker struct {
	each func(*events.Entry) bool
	// share refers to shared bodies by their ids. digests, if set, has large ones stand as their digests.
	share   bool
	digests map[uint64][]byte

	holdings *content.Holdings
	last     *progress
	entry    *events.Entry
	bytes    int
}

func (c *chunker) start() {
	c.entry = &events.Entry{Time: c.last.time, LastDialog: c.last.dialog, LastMessage: c.last.message}
	c.bytes = 0
}

func (c *chunker) AddBody(body content.Body) uint32 {
	switch {
	case !body.Exists():
		return 0
	case c.share && c.holdings.IsShared(body):
		index := c.addContent(nil)
		c.entry.Shared = with(c.entry.Shared, index, body.ID())
		return index
	case c.digests != nil && body.ID() != 0:
		return c.addContent(c.digest(body))
	default:
		return c.addContent(c.holdings.Read(body))
	}
}

// digest remembers some, so that a body with many holders is seldom read twice.
func (c *chunker) digest(body content.Body) []byte {
	const remembered = 10_000
	if c.digests[body.ID()] == nil {
		if len(c.digests) == remembered {
			clear(c.digests)
		}
		sum := sha256.Sum256(c.holdings.Read(body))
		c.digests[body.ID()] = sum[:]
	}
	return c.digests[body.ID()]
}

func (c *chunker) addContent(bytes []byte) uint32 {
	c.entry.Bodies = append(c.entry.Bodies, bytes)
	c.bytes += len(bytes)
	return uint32(len(c.entry.Bodies))
}

func (c *chunker) Add(event *events.Event) {
	const chunkBytes = 256 << 10
	if c.digests != nil && !stripEstimates(event) {
		return
	}
	c.entry.Events = append(c.entry.Events, event)
	c.bytes += event.SizeVT()
	if c.bytes < chunkBytes {
		return
	}
	if !c.each(c.entry) {
		panic(errEnough)
	}
	c.start()
}

// stripEstimates takes out of an event the times that can only be estimated from a snapshot of formats 1
// to 3. It reports whether anything is left.
func stripEstimates(event *events.Event) bool {
	if halted := event.GetEndpointHalted(); halted != nil {
		halted.GoneAt = 0
	}
	if set := event.GetStateSet(); set != nil {
		set.ActiveAt = 0
	}
	return event.GetGroupActive() == nil
}

// Fingerprint returns a digest of the image, with its position and totals, and closes it. Equal states
// have equal fingerprints, whichever of their bodies are shared.
func (im *Image) Fingerprint() (string, error) {
	defer im.Close()
	sum := sha256.New()
	var encoded []byte
	var failure error
	err := im.write(&chunker{digests: map[uint64][]byte{}, each: func(entry *events.Entry) bool {
		encoded, failure = proto.MarshalOptions{Deterministic: true}.MarshalAppend(encoded[:0], entry)
		sum.Write(encoded)
		return failure == nil
	}})
	var totals messages.Totals
	err = errors.Join(err, failure, im.read(func(r *parts) { totals = r.totals() }))
	return fmt.Sprintf("position %d with %d endpoints, %d messages, %d keys, digest %x",
		im.Position, totals.Endpoints, totals.Messages, totals.Keys, sum.Sum(nil)[:12]), err
}
