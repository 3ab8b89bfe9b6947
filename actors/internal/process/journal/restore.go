package journal

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/persistence/embedded"
)

// errBadBackup marks what trying again will not mend.
var errBadBackup = errors.New("the backup cannot be used")

func (l *Link) restore(ctx context.Context) error {
	backup, err := store.Open(ctx, l.config.Restore)
	if err != nil {
		return fmt.Errorf("%w: %w", errBadBackup, err)
	}
	defer func() { _ = backup.Close() }() // It was only read.
	if backup.Broker != l.config.Broker {
		return fmt.Errorf("%w: it is of broker %q, not %q", errBadBackup, backup.Broker, l.config.Broker)
	}
	if l.restoration == nil {
		l.restoration, err = backup.RestorationIn(ctx, l.config.Dir.Path(embedded.ScratchFolder))
		if err != nil {
			return fmt.Errorf("%w: %w", errBadBackup, err)
		}
	}
	l.restoration.From = backup.Reader
	l.restoration.By = l.restorer()
	if done, err := l.restoration.Copy(ctx, l.streams); done || err != nil {
		return err
	}
	return l.restoration.Finish(ctx, l.streams)
}

// restorer names this process by what stays the same when it is started again.
func (l *Link) restorer() string {
	switch {
	case l.IsOutside():
		host, _ := os.Hostname() // The path still tells most apart.
		return host + ":" + l.config.Dir.Path()
	case l.IsClustered():
		return l.config.Cluster.Node
	}
	return "restore"
}
