// Package benchmarks times each feature of the real binary, through each interface, on small and
// large inputs. It needs Linux and 12 GiB of memory, takes about three minutes, and ends with a
// Markdown table:
//
//	go test ./scenarios/benchmarks -bench . -benchtime 1x
//
// Each row has a broker with default settings, and is measured for -span after a warm-up. Its
// operation is what its name counts. The times are those of a request, or, for turns, from the start
// of the handler until its commit is acknowledged. CPU time is steadier than the rate on a busy
// machine; the broker's includes its NATS server, and all nodes of a cluster.
package benchmarks
