package stored

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/interrupt"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// Flag picks the journal that a command reads: the running broker's, or one on disk.
type Flag struct {
	Data input.NonEmpty `placeholder:"PATH" help:"Read this backup, or the data directory of a stopped broker, and not a running one."`
}

// WithStore runs a job on the store, which is open for that long.
func (f Flag) WithStore(ctx context.Context, g *cli.Globals, job func(*store.Store) error) (err error) {
	defer func() { err = Explain(err, string(f.Data)) }()
	if f.Data != "" {
		s, err := Open(ctx, string(f.Data))
		if errors.Is(err, embedded.ErrLocked) {
			return fmt.Errorf("%s is in use: leave out --data to read it through the running broker", string(f.Data))
		} else if err != nil {
			return err
		}
		return errors.Join(job(s), s.Close())
	}
	conn, err := g.Connect()
	if err != nil {
		return adviseData(g, err)
	}
	defer conn.Close()
	admin := client.NewAdmin(conn, g.ClientOptions()...)
	// The job may take long, so only this first question is under --timeout.
	if _, err := cli.Within(ctx, g, conn, 0, func(ctx context.Context) (*messages.StoreExtent, error) {
		return admin.Extent(ctx, messages.StoreQuery{})
	}); err != nil {
		return adviseData(g, err)
	}
	return job(store.Connect(admin, g.Broker))
}

// Open opens a backup or a data directory, or for - the backup on standard input.
func Open(ctx context.Context, path string) (*store.Store, error) {
	if path != input.Stdin {
		return store.Open(ctx, path)
	}
	if cli.IsTerminal(os.Stdin) {
		return nil, errors.New("standard input is a terminal: send the backup from a file or a pipe, or name a file")
	}
	return store.OpenFile(ctx, os.Stdin)
}

// RefuseDashAsPath keeps - from becoming the name of a directory, or being looked for as a file.
func RefuseDashAsPath(parsed *kong.Context) error {
	command := parsed.Selected()
	if command == nil || !slices.Contains([]string{"serve", "restore", "repair"}, command.Name) {
		return nil
	}
	for _, flag := range parsed.Flags() {
		if (flag.Name == "data" || flag.Name == "restore") && flag.Target.String() == input.Stdin {
			const text = "--%s needs a path here, not standard input or output; for one named -, write ./-"
			return fmt.Errorf(text, flag.Name)
		}
	}
	return nil
}

// adviseData offers --data where no broker runs, except to a command that follows a running one.
func adviseData(g *cli.Globals, err error) error {
	if (errors.Is(err, cli.ErrNoServer) || errors.Is(err, cli.ErrNoBroker)) && !g.OutlastsOutages {
		return fmt.Errorf("%w; to read a stopped broker or a backup, give --data PATH", err)
	}
	return err
}

// Explain adds the way out to an error from the store at a path, which is empty for that of a
// running broker.
func Explain(err error, path string) error {
	_, damaged := errors.AsType[*persistence.DamageError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return interrupt.Err
	case errors.Is(err, persistence.ErrRestoring):
		if layout, _ := embedded.ReadLayout(path); layout.Unfinished == "repair" {
			return fmt.Errorf("%w. Finish it with `parley repair %s`", err, shell.Flag("--data", path))
		}
		return fmt.Errorf("%w. Run it again: `parley restore FILE %s`", err, shell.Flag("--data", path))
	case damaged || errors.Is(err, persistence.ErrBadSnapshot):
		return fmt.Errorf("%w. %s", err, WayOutOfDamage(path))
	}
	return err
}

// WayOutOfSharedDamage is for the journal of a cluster, or an outside one, which repair cannot open.
const WayOutOfSharedDamage = "If other nodes are serving, start the damaged one on an empty directory; " +
	"if none can, make a new journal from a backup with `parley serve --restore`"

// WayOutOfDamage advises on a damaged backup or data directory or, given no path, a running broker's.
func WayOutOfDamage(path string) string {
	if info, err := os.Stat(path); path == input.Stdin || err == nil && !info.IsDir() {
		return "This backup cannot be used; take another"
	}
	const repair = "what a repair would keep with `parley repair %s --dry-run`, " +
		"or restore a backup into a new directory with `parley restore`"
	if path == "" {
		const text = "Stop the broker, and see " + repair + ". " +
			"A journal under --cluster or --journal cannot be repaired. %s"
		return fmt.Sprintf(text, "--data DIR", WayOutOfSharedDamage)
	}
	if _, err := os.Stat(filepath.Join(path, embedded.StateFolder)); err == nil {
		return fmt.Sprintf("Try `parley serve` first, which loses nothing if it starts. Otherwise see "+repair,
			shell.Flag("--data", path))
	}
	return fmt.Sprintf("See "+repair, shell.Flag("--data", path))
}

// DescribeExtent tells whose journal it is, and which positions it holds.
func DescribeExtent(extent store.Extent) string {
	return fmt.Sprintf("broker %s at position %d, with history from position %d",
		extent.Broker, extent.Position, extent.OldestPosition)
}
