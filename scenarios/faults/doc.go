// Package faults tests what the real binary keeps when it is killed with SIGKILL. For a long run:
//
//	go test ./scenarios/faults -kills 100 -seed 7
//
// A kill leaves the operating system's cache intact, so these tests say nothing of a power cut.
package faults
