package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// storeFlag picks the journal that a command reads: the running broker's, or one on disk.
type storeFlag struct {
	Data nonEmpty `placeholder:"PATH" help:"Read this backup, or the data directory of a stopped broker, and not a running one."`
}

// withStore runs a job on the store, which is open for that long.
func (f storeFlag) withStore(ctx context.Context, g *globals, job func(*store.Store) error) (err error) {
	defer func() { err = explainStore(err, string(f.Data)) }()
	if f.Data != "" {
		s, err := openStore(ctx, string(f.Data))
		if errors.Is(err, embedded.ErrLocked) {
			return fmt.Errorf("%s is in use: leave out --data to read it through the running broker", string(f.Data))
		} else if err != nil {
			return err
		}
		return errors.Join(job(s), s.Close())
	}
	conn, err := g.connect()
	if err != nil {
		return adviseData(g, err)
	}
	defer conn.Close()
	admin := client.NewAdmin(conn, g.clientOptions()...)
	// The job may take long, so only this first question is under --timeout.
	if _, err := within(ctx, g, conn, 0, func(ctx context.Context) (*messages.StoreExtent, error) {
		return admin.Extent(ctx, messages.StoreQuery{})
	}); err != nil {
		return adviseData(g, err)
	}
	return job(store.Connect(admin, g.Broker))
}

// openStore opens a backup or a data directory, or for - the backup on standard input.
func openStore(ctx context.Context, path string) (*store.Store, error) {
	if path != standardInput {
		return store.Open(ctx, path)
	}
	if isTerminal(os.Stdin) {
		return nil, errors.New("standard input is a terminal: send the backup from a file or a pipe, or name a file")
	}
	return store.OpenFile(ctx, os.Stdin)
}

// refuseDashAsPath keeps - from becoming the name of a directory, or being looked for as a file.
func refuseDashAsPath(parsed *kong.Context) error {
	command := parsed.Selected()
	if command == nil || !slices.Contains([]string{"serve", "restore", "repair"}, command.Name) {
		return nil
	}
	for _, flag := range parsed.Flags() {
		if (flag.Name == "data" || flag.Name == "restore") && flag.Target.String() == standardInput {
			return fmt.Errorf("--%s needs a path here, not standard input or output; for one named -, write ./-", flag.Name)
		}
	}
	return nil
}

func isTerminal(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err != nil || !os.SameFile(info, null)
}

// adviseData offers --data where no broker runs, except to a command that follows a running one.
func adviseData(g *globals, err error) error {
	if (errors.Is(err, errNoServer) || errors.Is(err, errNoBroker)) && !g.outlastsOutages {
		return fmt.Errorf("%w; to read a stopped broker or a backup, give --data PATH", err)
	}
	return err
}

// explainStore adds the way out to an error from the store at a path, which is empty for that of a
// running broker.
func explainStore(err error, path string) error {
	_, damaged := errors.AsType[*persistence.DamageError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return errInterrupted
	case errors.Is(err, persistence.ErrRestoring):
		if layout, _ := embedded.ReadLayout(path); layout.Unfinished == "repair" {
			return fmt.Errorf("%w. Finish it with `parley repair %s`", err, option("--data", path))
		}
		return fmt.Errorf("%w. Run it again: `parley restore FILE %s`", err, option("--data", path))
	case damaged || errors.Is(err, persistence.ErrBadSnapshot):
		return fmt.Errorf("%w. %s", err, wayOutOfDamage(path))
	}
	return err
}

// wayOutOfSharedDamage is for the journal of a cluster, or an outside one, which repair cannot open.
const wayOutOfSharedDamage = "If other nodes are serving, start the damaged one on an empty directory; if none can, make a new journal from a backup with `parley serve --restore`"

func wayOutOfDamage(path string) string {
	if info, err := os.Stat(path); path == standardInput || err == nil && !info.IsDir() {
		return "This backup cannot be used; take another"
	}
	const repair = "what a repair would keep with `parley repair %s --dry-run`, or restore a backup into a new directory with `parley restore`"
	if path == "" {
		return fmt.Sprintf("Stop the broker, and see "+repair+". A journal under --cluster or --journal cannot be repaired. %s", "--data DIR", wayOutOfSharedDamage)
	}
	if _, err := os.Stat(filepath.Join(path, embedded.StateFolder)); err == nil {
		return fmt.Sprintf("Try `parley serve` first, which loses nothing if it starts. Otherwise see "+repair,
			option("--data", path))
	}
	return fmt.Sprintf("See "+repair, option("--data", path))
}

// showProgress keeps a line up to date on standard error, if that is a terminal, until erase.
func showProgress(doing string) (progress func(done, total uint64), erase func()) {
	if !isTerminal(os.Stderr) {
		return nil, func() {}
	}
	const interval = 200 * time.Millisecond
	var shown time.Time
	return func(done, total uint64) {
			if time.Since(shown) >= interval {
				shown = time.Now()
				fmt.Fprintf(os.Stderr, "\r%s: %3d%%", doing, 100*done/max(1, total))
			}
		}, func() {
			fmt.Fprintf(os.Stderr, "\r%*s\r", len(doing+": 100%"), "")
		}
}

func describeExtent(extent store.Extent) string {
	return fmt.Sprintf("broker %s at position %d, with history from position %d", extent.Broker, extent.Position, extent.OldestPosition)
}
