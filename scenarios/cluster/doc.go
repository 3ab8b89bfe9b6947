// Package cluster tests the real binary where several processes share a journal: as three nodes, and
// on an outside JetStream. It needs Linux. For a long run, which also prints the pauses:
//
//	go test ./scenarios/cluster -v -run 'Faults|Partition' -rounds 100 -timeout 1h
//
// It also tests routes between two brokers over a link that is cut. For a large backlog:
//
//	go test ./scenarios/cluster -v -run Routes -backlog 1000000 -timeout 1h
package cluster
