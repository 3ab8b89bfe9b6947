package main

import (
	"strconv"

	"github.com/parley/parley/messages"
)

func describeNodes(nodes []messages.Node) []string {
	if len(nodes) == 0 {
		return nil
	}
	return append([]string{""}, tableOf(nodes, []string{"NODE", "ROLE", "LAG", "REPLICA"}, func(node *messages.Node) []string {
		role := string(node.Role)
		if node.SilentFor > 0 {
			role += " for " + node.SilentFor.String()
		}
		return []string{node.Name, role, strconv.FormatUint(node.Lag, 10), node.Replica}
	})...)
}
