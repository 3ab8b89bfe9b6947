package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/persistence/embedded"
)

// errBadBackup marks what trying again will not mend.
var errBadBackup = errors.New("the backup cannot be used")

func (b *Broker) restore(ctx context.Context) error {
	backup, err := store.Open(ctx, b.config.Restore)
	if err != nil {
		return fmt.Errorf("%w: %w", errBadBackup, err)
	}
	defer func() { _ = backup.Close() }() // It was only read.
	if backup.Broker != b.config.Broker {
		return fmt.Errorf("%w: it is of broker %q, not %q", errBadBackup, backup.Broker, b.config.Broker)
	}
	if b.restoration == nil {
		b.restoration, err = backup.RestorationIn(ctx, b.dir.Path(embedded.ScratchFolder))
		if err != nil {
			return fmt.Errorf("%w: %w", errBadBackup, err)
		}
	}
	b.restoration.From, b.restoration.By = backup.Reader, cmp.Or(b.config.layout().Node, "restore")
	if b.config.Journal != nil {
		b.restoration.By = b.restorer()
	}
	if done, err := b.restoration.Copy(ctx, b.streams); done || err != nil {
		return err
	}
	return b.restoration.Finish(ctx, b.streams)
}

// restorer names a process on an outside journal by what stays the same when it is started again.
func (b *Broker) restorer() string {
	host, _ := os.Hostname() // The path still tells most apart.
	return host + ":" + b.dir.Path()
}
