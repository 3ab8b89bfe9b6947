package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"syscall"
)

// extra is a shell command that runs in each round, beside the systems.
type extra struct {
	line string
	// said has its output of each round.
	said []string
}

func runExtras(ctx context.Context, extras []*extra) error {
	for _, e := range extras {
		said, err := output(command(ctx, "sh", "-c", e.line))
		if err != nil {
			return fmt.Errorf("-also: %w", err)
		}
		log.Printf("  %s", said)
		e.said = append(e.said, said)
		// The next system must not wait for its writes.
		syscall.Sync()
	}
	return nil
}

func (e *extra) report() string {
	return fmt.Sprintf("\n`%s`, by round:\n\n```\n%s\n```\n", e.line, strings.Join(e.said, "\n"))
}
