package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	filecopy "github.com/otiai10/copy"

	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// A repair builds the new journal in this folder of the data directory, and moves the old one into
// it when that is whole.
const workFolder, replacedFolder = "repairing", "replaced"

// Repaired is the outcome of [Repair].
type Repaired struct {
	// Findings tell what was wrong. The store now holds their Extent; the positions after it, up to
	// Reached, are lost.
	Findings
	// Copy is a data directory with the store as it was. It is empty if nothing was wrong.
	Copy string `json:"copy,omitzero"`
}

// Repair copies a damaged store, and then cuts it down to the last unbroken stretch of its history.
// The broker must not be running. A repair that was cut off can be run again.
func Repair(ctx context.Context, dataDir string, progress func(done, total uint64)) (_ Repaired, err error) {
	dir, layout, err := lock(dataDir)
	if err != nil {
		return Repaired{}, err
	}
	defer func() { err = errors.Join(err, dir.Unlock()) }()
	if err := swapIn(dir); err != nil {
		return Repaired{}, err
	}
	// The copy comes first, since JetStream cuts damaged files when it opens them.
	repaired := Repaired{}
	if repaired.Copy, err = os.MkdirTemp(dir.Path(), "damaged-"+time.Now().UTC().Format("20060102-150405-")); err != nil {
		return Repaired{}, err
	}
	if err := copyStore(dir, repaired.Copy); err != nil {
		return Repaired{}, errors.Join(fmt.Errorf("copy the store, which needs as much room again: %w", err), os.RemoveAll(repaired.Copy))
	}
	if repaired.Findings, err = rebuildBeside(ctx, dir, layout.Broker, progress); err != nil {
		return repaired, err
	}
	if len(repaired.Problems) == 0 {
		return Repaired{Findings: repaired.Findings}, os.RemoveAll(repaired.Copy)
	}
	if err := errors.Join(os.Mkdir(dir.Path(workFolder, replacedFolder), 0o700), persistence.SyncFolder(dir.Path(workFolder))); err != nil {
		return repaired, err
	}
	return repaired, swapIn(dir)
}

func copyStore(dir *embedded.Directory, to string) error {
	kept := []string{embedded.JournalFolder, embedded.LayoutFile, filepath.Base(dir.MarkFile())}
	err := filecopy.Copy(dir.Path(), to, filecopy.Options{
		OnSymlink: func(string) filecopy.SymlinkAction { return filecopy.Deep },
		Skip: func(info fs.FileInfo, path, _ string) (bool, error) {
			return filepath.Dir(path) == dir.Path() && !slices.Contains(kept, info.Name()), nil
		},
	})
	return errors.Join(err, os.Chmod(to, 0o700), embedded.SyncTree(to))
}

func rebuildBeside(ctx context.Context, dir *embedded.Directory, brokerName string, progress func(done, total uint64)) (_ Findings, err error) {
	s, err := openLocked(ctx, dir, brokerName)
	if err != nil {
		return Findings{}, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	s.Progress = progress
	found, findings, err := s.survey(ctx)
	switch {
	case err != nil || len(findings.Problems) == 0:
		return findings, err
	case found.state == nil:
		return findings, errors.New("no good snapshot is left to start from, so nothing can be recovered; restore a backup")
	}
	restoration, err := s.plan(found.selection, found.state, "repair")
	if err == nil {
		_, err = s.restoreInto(ctx, dir.Path(workFolder), restoration)
	}
	return findings, err
}

// swapIn puts a new journal that is whole in the old one's place, and clears up. Until the mark has
// moved too, the broker finds damage and does not start.
func swapIn(dir *embedded.Directory) error {
	if _, err := os.Stat(dir.Path(workFolder, replacedFolder)); err == nil {
		for _, name := range []string{embedded.JournalFolder, filepath.Base(dir.MarkFile())} {
			if _, err := os.Stat(dir.Path(workFolder, name)); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if name == embedded.JournalFolder {
				if err := os.Rename(dir.Path(name), dir.Path(workFolder, replacedFolder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
			if err := errors.Join(os.Rename(dir.Path(workFolder, name), dir.Path(name)), persistence.SyncFolder(dir.Path())); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(dir.Path(workFolder))
}
