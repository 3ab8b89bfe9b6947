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
		set := &events.KeySet{Key: name, Body: w.AddBody(k.value), Version: k.version, ExpiresAt: k.expiresAt, Secret: k.secret}
		w.Add(&events.Event{Name: im.name, Fact: &events.Event_KeySet{KeySet: set}})
		return true
	})
}
