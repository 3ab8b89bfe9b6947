package scope

import (
	"slices"
	"strings"

	"github.com/parley/parley/actors/internal/change"
)

// Freeze copies the scope, sharing its keys.
type Freeze struct {
	Image Image
}

// The heap is the quickest to copy, and sorting can wait for another goroutine.
func (f *Freeze) run(s *scope) { f.Image = Image{s.name, s.byExpiry.Items()} }

// Image is a scope as it was at one position. Another goroutine may use it.
type Image struct {
	name string
	keys []*key
}

// Write gives the events that rebuild the scope.
func (im *Image) Write(w change.Writer) {
	slices.SortFunc(im.keys, func(a, b *key) int { return strings.Compare(a.name, b.name) })
	for _, k := range im.keys {
		event := w.Draft().SetKey(k.name, w.AddBody(k.value), k.version, k.expiresAt, k.secret)
		event.Name = im.name
		w.Add(event)
	}
}
