package messages

import (
	"hash/crc32"
	"time"
)

// VerbRecords is both a read verb, with [ReadRecords], and an admin verb, with [RecordsQuery]. Its reply is [Records].
const VerbRecords Verb = "records"

// The operations on a group's records.
const (
	OpAppend      OpKind = "append"
	OpDropRecords OpKind = "drop_records"
)

// Record is a JSON value that a commit has appended to a group. Records are the part of a group's state that
// grows: they are not rewritten, do not come with each delivery, and go when the state goes.
type Record struct {
	// Number counts from 0. That of a dropped record is not used again while the group has state.
	Number uint64 `json:"number"`
	// At is the time of the commit.
	At    time.Time `json:"at"`
	Value JSON      `json:"value"`
}

// ReadRecords asks for a page of one group's records. Its After may be any record's number, to start there.
type ReadRecords struct {
	Group string `json:"group"`
	Page
}

// RecordsQuery is [ReadRecords] for an operator.
type RecordsQuery struct {
	Service string `json:"service"`
	ReadRecords
}

// Records is a page of a group's records, oldest first.
type Records struct {
	Records []Record `json:"records"`
	Paged
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// RecordSum returns the [Delivery.RecordSum] of a group whose latest record has this value, without spacing.
func RecordSum(value []byte) uint32 { return crc32.Checksum(value, castagnoli) }

func checkAppend(o *Op, limits Limits) *Error {
	if o.Value == nil {
		return BadRequest.Errorf("value is missing")
	}
	return checkValue("value", o.Value, limits)
}

func checkDropRecords(o *Op, _ Limits) *Error {
	if o.Before != nil && *o.Before < o.From {
		return BadRequest.Errorf("before is %d, which is less than from", *o.Before)
	}
	return nil
}
