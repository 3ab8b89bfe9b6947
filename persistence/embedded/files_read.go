package embedded

import (
	"encoding/binary"
	"os"
)

// ReadBlock passes on a stream's messages from a sequence to the end of its block, until each returns false. It walks
// the block from its start and skips the content of large messages, whereas JetStream loads a whole block for one.
//
// It stops without a word at anything that only JetStream can judge: damage, a gap, a block at either end of the stream
// and any block of a replica. The oldest block may hold what has been trimmed, and the newest what is not yet synced.
func (f *journalFiles) ReadBlock(stream string, first uint64, each func(subject string, content []byte) bool) {
	if f.peers != nil {
		return
	}
	folder := f.server.streamBlocks(stream)
	// To list the folder for each part of a snapshot would take quadratic time.
	own, found := innerBlock(f.guard.lastListed(folder), first)
	if !found {
		_, starts, _ := f.guard.list(folder) // JetStream reports what is wrong with the folder.
		own, found = innerBlock(starts, first)
	}
	if found {
		own.readFrom(first, each)
	}
}

// innerBlock returns the block that has a sequence, if a newer one was listed and an older one is still there.
func innerBlock(starts map[block]uint64, sequence uint64) (own block, found bool) {
	hasNewer := false
	for b, start := range starts {
		if start > sequence {
			hasNewer = true
		} else if start > 0 && b.number > own.number {
			own = b
		}
	}
	if !hasNewer || own.number == 0 {
		return block{}, false
	}
	older := block{own.folder, own.number - 1}
	return own, exists(older.path())
}

func (b block) readFrom(next uint64, each func(subject string, content []byte) bool) {
	file, err := os.Open(b.path())
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }() // It was only read.
	digest := b.newHash()
	_ = eachSlot(file, func(found slot) bool { // The caller asks JetStream for what it has not been given.
		if found.sequence < next {
			return true
		}
		if found.sequence > next || found.erased {
			return false
		}
		stored := make(message, found.length)
		_, err := file.ReadAt(stored, found.offset)
		if err != nil || !stored.isAt(found) || !stored.isIntact(digest) {
			return false
		}
		next++
		return each(string(stored[subjectOffset:stored.subjectEnd()]), stored.payload())
	})
}

// isAt reports whether the message still has the header of its slot. An erasure may have rewritten it meanwhile.
func (m message) isAt(s slot) bool {
	return binary.LittleEndian.Uint64(m[sequenceOffset:]) == s.sequence && m.contentOffset()+checksumBytes <= len(m)
}

// payload returns the content of an intact message, without its headers.
func (m message) payload() []byte {
	if m.contentOffset() == m.subjectEnd() {
		return m.content()
	}
	// The checksum does not cover this length. What a wrong one gives fails the reader's own check.
	headerBytes := binary.LittleEndian.Uint32(m[m.subjectEnd():])
	return m.content()[min(int(headerBytes), len(m.content())):]
}
