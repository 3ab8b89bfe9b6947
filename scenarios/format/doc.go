// Package format tests that this build opens what earlier builds stored.
//
// testdata/1 holds a data directory in format 1, with every kind of event and a snapshot, its backup,
// and what an operator sees of its state. Until format 1 is released, they are made again with
//
//	go test ./scenarios/format -regenerate
//
// After that they never change: a later format, or a new kind of event, gets a folder of its own.
package format
