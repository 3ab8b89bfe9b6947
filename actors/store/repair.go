package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	filecopy "github.com/otiai10/copy"

	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// A repair builds the new journal in this folder of the data directory, and notes its outcome there
// for the run that may have to finish it.
const workFolder, outcomeFile = embedded.RepairFolder, "outcome.json"

// ErrUnrecoverable means that a repair has nothing to start from.
var ErrUnrecoverable = errors.New(
	"no good snapshot is left to start from, so nothing can be recovered; restore a backup")

// Repaired is the outcome of [Repair].
type Repaired struct {
	// Findings tell what was wrong. The store now holds their Extent; the positions after it, up to
	// Reached, are lost.
	Findings
	// Copy is a data directory with the store as it was. It is empty if nothing was changed.
	Copy string `json:"copy,omitzero"`
}

// RepairOptions are all optional.
type RepairOptions struct {
	// DryRun only finds out what a repair would keep.
	DryRun bool
	// Progress is as in [Store].
	Progress func(done, total uint64)
}

// Repair copies a damaged store, and then cuts it down to the last unbroken stretch of its history.
// The broker must not be running. A repair that was cut off can be run again.
func Repair(ctx context.Context, dataDir string, options RepairOptions) (_ Repaired, err error) {
	defer func() { err = explainDiskFull(err, dataDir) }()
	dir, layout, err := lock(dataDir)
	if err != nil {
		return Repaired{}, err
	}
	defer func() { err = errors.Join(err, dir.Unlock()) }()
	switch {
	case layout.Unfinished == repairing && !options.DryRun:
		return swapIn(dir, layout.Broker)
	case layout.Unfinished != "":
		return Repaired{}, layout.Finished()
	}
	findings, err := rebuildBeside(ctx, dir, options)
	if err != nil || options.DryRun || len(findings.Problems) == 0 {
		return Repaired{Findings: findings}, errors.Join(err, os.RemoveAll(dir.Path(workFolder)))
	}
	aside := dir.Path(embedded.DamagedPrefix + time.Now().UTC().Format("20060102-150405.000"))
	outcome, err := json.Marshal(Repaired{Findings: findings, Copy: aside})
	if err == nil {
		writeErr := os.WriteFile(dir.Path(workFolder, outcomeFile), outcome, 0o600)
		err = errors.Join(writeErr, embedded.SyncTree(dir.Path(workFolder)))
	}
	if err != nil {
		return Repaired{}, errors.Join(err, os.RemoveAll(dir.Path(workFolder)))
	}
	// From here on no broker starts, or the new journal would lack what it went on to store.
	if err := dir.SetLayout(embedded.Layout{Broker: layout.Broker, Unfinished: repairing}); err != nil {
		return Repaired{}, err
	}
	return swapIn(dir, layout.Broker)
}

// rebuildBeside leaves the store untouched. It reads a copy, since JetStream cuts damaged files
// when it opens them.
func rebuildBeside(ctx context.Context, dir *embedded.Directory, options RepairOptions) (_ Findings, err error) {
	copied := dir.Path(workFolder, "copy")
	err = errors.Join(os.RemoveAll(dir.Path(workFolder)), os.MkdirAll(copied, 0o700), copyStore(dir, copied))
	if err != nil {
		return Findings{}, fmt.Errorf("copy the store, which needs as much room again: %w", err)
	}
	s, err := Open(ctx, copied)
	if err != nil {
		return Findings{}, err
	}
	defer func() { err = errors.Join(err, s.Close(), os.RemoveAll(copied)) }()
	s.Progress = options.Progress
	found := &verifier{Store: s}
	defer func() { err = errors.Join(err, found.close()) }()
	findings, err := found.run(ctx, filepath.Join(copied, embedded.ScratchFolder))
	for i, problem := range findings.Problems {
		findings.Problems[i] = strings.ReplaceAll(problem, copied, dir.Path())
	}
	switch {
	case err != nil || len(findings.Problems) == 0:
		return findings, err
	case !findings.Recoverable:
		return findings, ErrUnrecoverable
	case options.DryRun:
		return findings, nil
	}
	restoration, err := s.plan(found.selection, found.history.Bytes, found.state, repairing)
	if err != nil {
		return findings, err
	}
	work, err := embedded.Lock(dir.Path(workFolder))
	if err != nil {
		return findings, err
	}
	return findings, errors.Join(s.restoreInto(ctx, work, restoration), work.Unlock())
}

func copyStore(dir *embedded.Directory, to string) error {
	from := dir.Path()
	onLink := filecopy.Deep
	options := filecopy.Options{FS: dir.Confined(), OnSymlink: func(string) filecopy.SymlinkAction { return onLink }}
	// The directory's owner gets the copy, and may have made a link to root's files since it was locked.
	if options.FS != nil {
		from = "."
		onLink = filecopy.Skip
	}
	for _, name := range storeNames(dir) {
		if !exists(dir.Path(name)) {
			continue
		}
		if err := filecopy.Copy(filepath.Join(from, name), filepath.Join(to, name), options); err != nil {
			return err
		}
	}
	return nil
}

// swapIn moves the old store aside, and the new one into its place. Every step can be taken again.
func swapIn(dir *embedded.Directory, brokerName string) (repaired Repaired, err error) {
	outcome, err := os.ReadFile(dir.Path(workFolder, outcomeFile))
	if err == nil {
		err = json.Unmarshal(outcome, &repaired)
	}
	if err != nil {
		return repaired, fmt.Errorf("finish the repair: %w", err)
	}
	// The directory may have been moved since.
	repaired.Copy = dir.Path(filepath.Base(repaired.Copy))
	aside, err := embedded.Lock(repaired.Copy)
	if err != nil {
		return repaired, err
	}
	layout := embedded.Layout{Broker: brokerName}
	if err := errors.Join(aside.SetLayout(layout), aside.Unlock()); err != nil {
		return repaired, err
	}
	// The state's store may hold commits that the repair loses, and the next start would delete it.
	if exists(dir.Path(workFolder, embedded.JournalFolder)) {
		if err := move(dir.Path(embedded.StateFolder), aside.Path(embedded.StateFolder)); err != nil {
			return repaired, err
		}
	}
	for _, name := range []string{embedded.JournalFolder, filepath.Base(dir.MarkFile())} {
		if !exists(dir.Path(workFolder, name)) {
			continue
		}
		if err := moveDurably(dir.Path(name), aside.Path(name)); err != nil {
			return repaired, err
		}
		if err := moveDurably(dir.Path(workFolder, name), dir.Path(name)); err != nil {
			return repaired, err
		}
	}
	if err := dir.SetLayout(layout); err != nil {
		return repaired, err
	}
	return repaired, os.RemoveAll(dir.Path(workFolder))
}

// moveDurably is move, followed by a sync of the folder that gets the file.
func moveDurably(from, to string) error {
	return errors.Join(move(from, to), persistence.SyncFolder(filepath.Dir(to)))
}

// move passes over what is not there.
func move(from, to string) error {
	if err := os.Rename(from, to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
