package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// erasingFile notes, in a store's folder, which block is being overwritten. A crash in the middle
// leaves a message with a wrong checksum, at which JetStream would cut the block, live messages and all.
const erasingFile = "erasing.json"

type erasingNote struct {
	// Folder is relative to the store.
	Folder string `json:"folder"`
	Block  uint64 `json:"block"`
	Before uint64 `json:"before"`
}

var (
	errStartMovedBack = errors.New("the stream has been made afresh")
	errDamagedContent = errors.New("a message is damaged, so it is left as it is until its whole block is trimmed")
)

// erasure overwrites the messages of a block that lie before a sequence. It works in place and keeps
// every length, since JetStream may have the file open, and be appending to it.
type erasure struct {
	store  string
	block  block
	before uint64
}

// run reports whether the block holds a message that is kept, so that later ones have none to erase.
func (e erasure) run(start func() uint64) (reached bool, err error) {
	file, err := os.OpenFile(e.block.path(), os.O_RDWR, 0)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var slots []slot
	err = eachSlot(file, func(next slot) bool {
		reached = next.sequence >= e.before
		if !reached && !next.erased {
			slots = append(slots, next)
		}
		return !reached
	})
	if err != nil || len(slots) == 0 {
		return reached, err
	}
	// Asked only now, since a replica that is made afresh has new files under the old names.
	if start() < e.before {
		return reached, errStartMovedBack
	}
	if err := e.note(); err != nil {
		return reached, err
	}
	// A message is erased only if its checksum vouches for its sequence, and for the file's format.
	skipped, err := e.overwrite(file, slots, true)
	if err == nil {
		err = os.Remove(filepath.Join(e.store, erasingFile))
	}
	if err == nil && skipped > 0 {
		err = errDamagedContent
	}
	return reached, err
}

func (e erasure) note() error {
	// A write that failed may have left a torn message, which only its own note covers.
	if err := finishErasure(e.store); err != nil {
		return err
	}
	folder, err := filepath.Rel(e.store, e.block.folder)
	if err != nil {
		return err
	}
	// Numbers and a text always encode.
	content, _ := json.Marshal(erasingNote{Folder: filepath.ToSlash(folder), Block: e.block.number, Before: e.before})
	return writeDurably(filepath.Join(e.store, erasingFile), content)
}

// overwrite erases the slots whose messages are intact, or else those whose are not.
func (e erasure) overwrite(file *os.File, slots []slot, intact bool) (skipped int, _ error) {
	from := slots[0].offset
	stretch := make([]byte, slots[len(slots)-1].end()-from)
	if _, err := file.ReadAt(stretch, from); err != nil {
		return 0, err
	}
	digest := e.block.newHash()
	for _, at := range slots {
		stored := message(stretch[at.offset-from : at.end()-from])
		if stored.isIntact(digest) == intact {
			stored.erase(at.sequence, digest)
		} else {
			skipped++
		}
	}
	if skipped == len(slots) {
		return skipped, nil
	}
	if _, err := file.WriteAt(stretch, from); err != nil {
		return skipped, err
	}
	return skipped, file.Sync()
}

// finishErasure erases the messages that an erasure has left torn, if one was cut off.
func finishErasure(store string) error {
	path := filepath.Join(store, erasingFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return ignoreAbsence(err)
	}
	var note erasingNote
	if err := json.Unmarshal(content, &note); err != nil || !filepath.IsLocal(note.Folder) {
		return fmt.Errorf("%s is damaged; copy the data directory, and remove that file", path)
	}
	job := erasure{store: store, block: block{filepath.Join(store, note.Folder), note.Block}, before: note.Before}
	if err := job.eraseTorn(); ignoreAbsence(err) != nil {
		return fmt.Errorf("finish erasing in %s: %w", job.block.path(), err)
	}
	return os.Remove(path)
}

func (e erasure) eraseTorn() (err error) {
	file, err := os.OpenFile(e.block.path(), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var slots []slot
	err = eachSlot(file, func(next slot) bool {
		if next.sequence < e.before {
			slots = append(slots, next)
		}
		return next.sequence < e.before
	})
	if err == nil && len(slots) > 0 {
		_, err = e.overwrite(file, slots, false)
	}
	return err
}

// removeTempFiles removes the copies of blocks that JetStream was writing when it was killed.
func removeTempFiles(store string) error {
	return eachBlocksFolder(store, func(folder string) error {
		files, err := os.ReadDir(folder)
		for _, file := range files {
			if strings.HasSuffix(file.Name(), blockSuffix+".tmp") || strings.HasSuffix(file.Name(), ".new") {
				err = errors.Join(err, os.Remove(filepath.Join(folder, file.Name())))
			}
		}
		return err
	})
}
