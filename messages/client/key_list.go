package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/parley/parley/messages"
)

// KeyValue is one key of a family, as [Key.List] yields it.
type KeyValue[T any] struct {
	// Suffix is what [Key.At] takes.
	Suffix string
	// Value is the zero value if the key is secret.
	Value     T
	Secret    bool
	Version   uint64
	ExpiresAt time.Time
}

// List yields, in order, the keys of the reader's name that start with this key's name. The global
// scope is no name's own, so it takes [Admin.Keys].
//
// A value that is not a T comes with its suffix and an error, and the caller may go on. Any other
// error ends the list.
func (k Key[T]) List(ctx context.Context, reader *Reader) iter.Seq2[KeyValue[T], error] {
	return func(yield func(KeyValue[T], error) bool) {
		if k.Global {
			yield(KeyValue[T]{}, messages.BadRequest.Errorf("a reader lists no global keys; Admin.Keys does"))
			return
		}
		for page, err := range Pages(ctx, reader.Keys, messages.ReadKeys{Prefix: k.Name}) {
			if err != nil {
				yield(KeyValue[T]{}, err)
				return
			}
			for i := range page.Keys {
				if !yield(k.decodeListed(&page.Keys[i])) {
					return
				}
			}
		}
	}
}

func (k Key[T]) decodeListed(stored *messages.Key) (KeyValue[T], error) {
	decoded := KeyValue[T]{
		Suffix: strings.TrimPrefix(stored.Key, k.Name),
		Secret: stored.Secret, Version: stored.Version, ExpiresAt: stored.ExpiresAt,
	}
	switch {
	case stored.Secret:
		return decoded, nil
	case stored.TooLarge:
		return decoded, tooLargeToRead("the value of key", stored.Key)
	}
	if err := json.Unmarshal(stored.Value, &decoded.Value); err != nil {
		return decoded, fmt.Errorf("decode the value of key %s: %w", messages.Quote(stored.Key), messages.Private(err))
	}
	return decoded, nil
}
