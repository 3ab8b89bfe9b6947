package leader

import "sync"

// admin carries out the admin verbs that need more than the core. A verb may outlast the leader that it
// came to, so there is one admin for the process.
type admin struct {
	config *Config
	// nodes is nil unless another process may lead.
	nodes Nodes
	// trimming is held during a trim, since nodes carry out one erasure at a time.
	trimming sync.Mutex
}
