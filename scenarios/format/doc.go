// Package format tests that this build opens what earlier builds stored.
//
// Each folder of testdata holds a data directory in one format, with every kind of event and a
// snapshot, its backup, and what an operator sees of its state. Those of formats 1 to 4
// never change. Until format 5 is released, its own are made again with
//
//	go test ./scenarios/format -run StoredFormats -regenerate
//
// After that a later format, or a new kind of event, gets a folder of its own.
package format
