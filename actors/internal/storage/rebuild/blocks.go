package rebuild

import "github.com/parley/parley/persistence"

// blockStorage is a journal in JetStream, whose files may be within reach.
type blockStorage interface {
	FromBlocks() persistence.Contents
}

// FromBlocks returns the same contents, in the form that is quickest for a reader of history.
func FromBlocks(contents persistence.Contents) persistence.Contents {
	if storage, hasBlocks := contents.(blockStorage); hasBlocks {
		return storage.FromBlocks()
	}
	return contents
}
