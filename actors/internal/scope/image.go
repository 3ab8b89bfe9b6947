package scope

import (
	"github.com/tidwall/btree"

	"github.com/parley/parley/actors/internal/change"
	"github.com/parley/parley/messages/events"
)

// Freeze copies the scope, in constant time.
type Freeze struct {
	Image Image
}

func (f *Freeze) run(s *scope) { f.Image = Image{s.name, s.keys.Copy()} }

// Image is a scope as it was at one position. Another goroutine may use it.
type Image struct {
	name string
	keys *btree.Map[string, *key]
}

// Write gives the events that rebuild the scope.
func (im *Image) Write(w change.Writer) {
	im.keys.Scan(func(name string, k *key) bool {
		event := events.SetKey(name, w.AddBody(k.value), k.version, k.expiresAt, k.secret)
		event.Name = im.name
		w.Add(event)
		return true
	})
}
