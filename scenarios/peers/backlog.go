package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// backlogMemory is what scenarios/capacity gives Parley.
const backlogMemory = "512MB"

// backlog fills PostgreSQL with posts and drains it, as scenarios/capacity does Parley.
func (l *lab) backlog(ctx context.Context, posts int, drainSeconds float64) error {
	version, installErr := installPostgres(ctx, l)
	hardware, hardwareErr := l.hardware(ctx)
	dir := filepath.Join(l.scratch, "postgres-data")
	if err := errors.Join(installErr, hardwareErr, l.buildDriver(ctx), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	running, err := startPostgresWith(ctx, l, dir, backlogMemory)
	if err != nil {
		return err
	}
	defer running.stop()
	size := setting{dialogs: posts, callers: 4, batch: 200}
	workload := []string{"-t", fmt.Sprint(drainSeconds), "postgres", "backlog"}
	args := slices.Concat(running.driverFlags, size.flags(), workload)
	table, err := output(command(ctx, l.built("driver"), args...))
	if err != nil {
		return err
	}
	fmt.Printf("%s\n\nPostgreSQL %s with shared_buffers=%s.\nHardware: %s.\n", table, version, backlogMemory, hardware)
	return nil
}
