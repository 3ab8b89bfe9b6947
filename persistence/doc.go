// Package persistence keeps a broker's journal: an ordered chain of opaque
// entries in a JetStream stream. It serves Parley itself, and its API may change
// in any release.
//
// [Open] finds the journal, [Reader.Read] reads it, and [Journal.Lead] makes
// the caller its only [Writer]. A journal that has lost or changed anything
// gives a [DamageError], and is never read past the damage.
//
// # Records
//
// Each message of the stream is one record, which holds any number of entries.
// Records are the same in all formats, but for their events. With
// integers in little-endian order:
//
//	bytes  field
//	1      format version
//	4      checksum of the record before, 0 in the first record
//	8      epoch
//	8      writer id, drawn at random for each attempt to lead
//	8      position of the first entry, or of the next one if there is none
//	1      0 if the entries follow as they are, 1 if as one S2 block
//	...    entries, each an unsigned varint length and that many bytes
//	4      checksum: CRC-32C of all the bytes above
//
// Every format starts with its version and ends with this checksum, so a reader
// can tell a newer record from a damaged one. Each epoch opens with a record
// that has no entries.
//
// # The high-water mark
//
// A stream that loses its tail looks like a shorter stream, so a file outside it
// holds the [Cursor] of the latest append. The file is made once the first
// record is stored: if it exists, so did the journal. It has two slots, at
// offsets 0 and 4096, written in turn, and the higher intact one counts:
//
//	bytes  field
//	1      format version
//	8      sequence
//	8      position
//	8      epoch
//	4      checksum of that record
//	4      CRC-32C of all the bytes above
//
// # Snapshots
//
// A snapshot's name is SEQUENCE-NUMBER-RANDOM-LETTER: the sequence of its record (20 digits), one
// more than the number of the whole snapshot before (10 digits, from 0), 8 hexadecimal digits, and A
// if the number is even or else B. The letter picks one of two further streams, so that neighbours
// share no file. Each part is a message:
//
//	bytes  field
//	1      format version
//	...    the snapshot's name: an unsigned varint length and that many bytes
//	4      the part's number
//	...    content
//	4      CRC-32C of all the bytes above
//
// From part 1 on, the content is one S2 block of entries, framed as in a record: first the parts
// of the [State], then those of the [Index]. Part 0, written last, is the manifest: a cursor as in
// the mark (28 bytes), the time of the last entry and the time taken (Unix nanoseconds, 8 each),
// the size (8), and the number of parts in each section (4 each).
//
// # Backups
//
// A backup is the line "Parley backup", then records and parts as they are stored, then a table,
// then the table's length (8 bytes). The table is the format version, the broker's name (varint
// length and bytes) and the first record's sequence (varint); then for each record twice its
// length, and for each part twice its length plus 1, its number and its snapshot's name; and last a
// CRC-32C of all that.
package persistence
