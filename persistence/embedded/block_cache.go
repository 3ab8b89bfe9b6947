package embedded

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

var errNoCacheSetting = errors.New("this version of NATS keeps the setting elsewhere")

// expireBlocksAfter sets how long the journal's server keeps a block in memory after its last use.
//
// A block that is read while it is being written, as standbys do, is out of the collector's reach
// until then. At NATS's 10 seconds, a busy node would hold gigabytes. The file store has a setting
// for this, which no option leads to, so it is reached by reflection. A test fails if it moves.
func (s *Server) expireBlocksAfter(lifetime time.Duration) {
	// Streams come and go, on a cluster without this process being asked.
	const interval = 250 * time.Millisecond
	s.upkeep.repeat(interval, "cannot limit the journal's cache", func(context.Context) error {
		return eachCacheLifetime(s.nats.Load(), func(setting *time.Duration) { *setting = lifetime })
	})
}

// eachCacheLifetime visits the setting of each stream's file store, which its new blocks copy. It holds
// one of NATS's locks at a time, so it cannot take two in the wrong order.
func eachCacheLifetime(instance *server.Server, visit func(*time.Duration)) (err error) {
	defer func() {
		if recover() != nil {
			err = errNoCacheSetting
		}
	}()
	var streams []reflect.Value
	account := follow(reflect.ValueOf(instance.GlobalAccount()), "js")
	locked(account, func() {
		for _, stream := range field(account, "streams").Seq2() {
			streams = append(streams, stream)
		}
	})
	for _, stream := range streams {
		store := follow(stream, "store")
		locked(store, func() {
			config, _ := reflect.TypeAssert[*server.FileStoreConfig](field(store, "fcfg").Addr())
			visit(&config.CacheExpire)
		})
	}
	return nil
}

// follow returns the pointer that is in a field, or in the interface there. It may be nil.
func follow(owner reflect.Value, name string) (pointer reflect.Value) {
	locked(owner, func() { pointer = reflect.ValueOf(field(owner, name).Interface()) })
	return pointer
}

// locked runs do under a struct's mutex, unless the pointer to it is nil.
func locked(owner reflect.Value, do func()) {
	if !owner.IsValid() || owner.IsNil() {
		return
	}
	mutex, _ := reflect.TypeAssert[sync.Locker](field(owner, "mu").Addr())
	mutex.Lock()
	defer mutex.Unlock()
	do()
}

// field returns an unexported field of the struct that owner points to.
func field(owner reflect.Value, name string) reflect.Value {
	hidden := owner.Elem().FieldByName(name)
	return reflect.NewAt(hidden.Type(), hidden.Addr().UnsafePointer()).Elem()
}
