package embedded

import (
	"encoding/binary"
	"os"
	"slices"
)

// ReadBlock passes on a stream's messages from a sequence to the end of its block, until each returns false. It reads
// no more of the file than it must, whereas JetStream loads a whole block for one message.
//
// It stops without a word at anything that only JetStream can judge: damage, a gap, a block at either end of the stream
// and any block of a replica. The oldest block may hold what has been trimmed, and the newest what is not yet synced.
func (f *journalFiles) ReadBlock(stream string, first uint64, each func(subject string, content []byte) bool) {
	if f.peers != nil {
		return
	}
	blocks, starts, err := f.guard.list(f.server.streamBlocks(stream))
	if err != nil {
		return
	}
	following := slices.IndexFunc(blocks, func(b block) bool { return starts[b] > first })
	if own := following - 1; own > 0 {
		blocks[own].readFrom(first, each)
	}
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
