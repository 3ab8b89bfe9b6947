package scope

import (
	"maps"

	"github.com/tidwall/btree"

	"github.com/parley/parley/actors/internal/change"
	"github.com/parley/parley/messages/events"
)

// Freeze copies the scope, sharing its keys.
type Freeze struct {
	Image Image
}

func (f *Freeze) run(s *scope) { f.Image = Image{s.name, s.names.Copy(), maps.Clone(s.keys)} }

// Image is a scope as it was at one position. Another goroutine may use it.
type Image struct {
	name  string
	names *btree.Set[string]
	keys  map[string]*key
}

// Write gives the events that rebuild the scope.
func (im *Image) Write(w change.Writer) {
	im.names.Scan(func(name string) bool {
		k := im.keys[name]
		event := events.SetKey(name, w.AddBody(k.value), k.version, k.expiresAt, k.secret)
		event.Name = im.name
		w.Add(event)
		return true
	})
}
