package inspect

import (
	"strconv"

	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
)

func describeNodes(nodes []messages.Node) []string {
	if len(nodes) == 0 {
		return nil
	}
	columns := []string{"NODE", "ROLE", "LAG", "REPLICA", "FREE DISK"}
	lines := append([]string{""}, display.TableOf(nodes, columns, func(node *messages.Node) []string {
		role := string(node.Role)
		if node.SilentFor > 0 {
			role += " for " + node.SilentFor.String()
		}
		var free string
		if node.FreeDisk != nil {
			free = input.ByteSize(*node.FreeDisk).String()
		}
		return []string{node.Name, role, strconv.FormatUint(node.Lag, 10), node.Replica, free}
	})...)
	for _, node := range nodes {
		if node.Problem != "" {
			lines = append(lines, "The replica of node "+node.Name+" has FAILED: "+node.Problem)
		}
	}
	return lines
}
