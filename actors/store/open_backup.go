package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/parley/parley/persistence"
)

// OpenFile opens the backup in a file, which it takes over. A backup's table is at its end, so what
// comes from a pipe is first copied to a private temporary file.
func OpenFile(ctx context.Context, file *os.File) (*Store, error) {
	name := file.Name()
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	remove := func() error { return nil }
	if !info.Mode().IsRegular() {
		file, remove, err = copyToTemp(ctx, file)
		if err != nil {
			return nil, fmt.Errorf("copy %s to a temporary file: %w", name, explainDiskFull(err, os.TempDir()))
		}
	}
	backup, err := persistence.ReadBackup(file, name)
	if err != nil {
		return nil, errors.Join(err, remove())
	}
	closeBackup := func() error { return errors.Join(backup.Close(), remove()) }
	return &Store{Reader: persistence.NewReader(backup, "", quiet), Broker: backup.Broker, close: closeBackup}, nil
}

func copyToTemp(ctx context.Context, pipe *os.File) (_ *os.File, remove func() error, _ error) {
	defer func() { _ = pipe.Close() }() // It was only read.
	copied, err := os.CreateTemp("", "parley-backup-")
	if err != nil {
		return nil, nil, err
	}
	remove = func() error { return os.Remove(copied.Name()) }
	// Only Windows refuses this while the file is open.
	if remove() == nil {
		remove = func() error { return nil }
	}
	// A read of standard input cannot be interrupted.
	ended := make(chan error, 1)
	go func() { ended <- copyBackup(copied, pipe) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, nil, errors.Join(err, copied.Close(), remove())
	}
	return copied, remove, nil
}

// copyBackup stops early if the input is not a backup, since such input may never end.
func copyBackup(to io.Writer, from io.Reader) error {
	start, err := io.ReadAll(io.TeeReader(io.LimitReader(from, int64(len(persistence.BackupMagic))), to))
	if err == nil && string(start) == persistence.BackupMagic {
		_, err = io.Copy(to, from)
	}
	return err
}
