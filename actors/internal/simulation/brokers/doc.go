// Package brokers runs three real brokers and their couriers, with a network that loses, repeats and reorders
// packets. Brokers crash, fill up and are restored from older backups. A seed always gives the same run:
//
//	go test ./actors/internal/simulation/brokers -run Seeds -seeds 10000
//	go test ./actors/internal/simulation/brokers -run Seeds -seed 7 -seeds 1
//
// The rules of routes are tested here too, one by one, on a network that is told what to do.
package brokers
