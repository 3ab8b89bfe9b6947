// Package simulation runs the real broker, engine, keeper and journal under seeded faults.
//
// Each call to the storage, each step of an engine and each message waits until one scheduler picks
// it, and time is that of testing/synctest. So a seed always gives the same run:
//
//	go test ./actors/internal/simulation -run Seeds -seeds 10000
//	go test ./actors/internal/simulation -run Seeds -seed 7 -seeds 1 -v
package simulation
