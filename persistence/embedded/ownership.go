package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Root stays root in another user's data directory, and gives that user what it makes there. Were it
// to make files as that user, with its own rights, one link would get the user a file anywhere.

// returnInterval is how long a file may be root's, which a kill would leave it.
const returnInterval = 250 * time.Millisecond

// fileOwner is the user and the group to whom a file belongs.
type fileOwner struct{ uid, gid int }

// otherOwner tells whose a file is, if the caller is root and it is somebody else's.
func otherOwner(path string) (_ fileOwner, other bool) {
	info, err := os.Stat(path)
	if err != nil || os.Geteuid() != 0 {
		return fileOwner{}, false
	}
	owner, _, _ := describeFile(info)
	return owner, owner.uid != 0
}

// MakeForOwner makes a data directory that is not there yet, if the caller is root and the folder in
// which it is to be is another user's. That user gets it.
func MakeForOwner(dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	if exists(dir) || parent == filepath.Clean(dir) {
		return nil
	}
	if err := MakeForOwner(parent); err != nil {
		return err
	}
	owner, other := otherOwner(parent)
	if !other {
		return nil
	}
	folder, err := openForeign(parent, owner)
	if err != nil {
		return err
	}
	name := filepath.Base(dir)
	err = folder.root.Mkdir(name, 0o700)
	if err == nil {
		err = folder.give(name)
	}
	return errors.Join(err, folder.root.Close())
}

// foreignFolder is another user's, in which root works. Nothing here follows a link out of it.
type foreignFolder struct {
	root   *os.Root
	owner  fileOwner
	upkeep *upkeep
}

func openForeign(path string, owner fileOwner) (*foreignFolder, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	// The last return of the files reports what has gone wrong.
	return &foreignFolder{root: root, owner: owner, upkeep: newUpkeep(slog.New(slog.DiscardHandler))}, nil
}

// borrow returns nil unless the caller is root and a data directory is somebody else's. That goes by
// the layout, and then by the directory itself. Until giveBack, what root makes there changes hands.
func borrow(dir string) (*foreignFolder, error) {
	owner, other := otherOwner(filepath.Join(dir, LayoutFile))
	if !other {
		owner, other = otherOwner(dir)
	}
	if !other {
		return nil, nil
	}
	folder, err := openForeign(dir, owner)
	if err != nil {
		return nil, err
	}
	if err := folder.eachOwnFile(folder.refuseLink); err != nil {
		return nil, errors.Join(err, folder.root.Close())
	}
	folder.upkeep.repeat(returnInterval, "", func(context.Context) error { return folder.returnFiles() })
	return folder, nil
}

func (f *foreignFolder) refuseLink(name string, info fs.FileInfo) error {
	if info.Mode()&fs.ModeSymlink == 0 {
		return nil
	}
	return fmt.Errorf("%s is a symbolic link, which root does not follow in another user's data directory; "+
		"run this as user %d, or remove the link", filepath.Join(f.root.Name(), name), f.owner.uid)
}

func (f *foreignFolder) giveBack() error {
	f.upkeep.stop()
	if err := errors.Join(f.returnFiles(), f.root.Close()); err != nil {
		return fmt.Errorf("give the data directory's files to its owner: %w", err)
	}
	return nil
}

func (f *foreignFolder) returnFiles() error {
	return f.eachOwnFile(func(name string, info fs.FileInfo) error {
		if !mayBeGiven(info) {
			return nil
		}
		return f.give(name)
	})
}

// give judges the file that it has opened, since its name may have gone to another meanwhile.
func (f *foreignFolder) give(name string) (err error) {
	file, err := f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil || !mayBeGiven(info) {
		return err
	}
	err = file.Chown(f.owner.uid, f.owner.gid)
	// A container may have no such user, and a file system no owners.
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// mayBeGiven is false for a file with a second name, which may be any of root's.
func mayBeGiven(info fs.FileInfo) bool {
	owner, linked, _ := describeFile(info)
	return owner.uid == 0 && !linked && (info.IsDir() || info.Mode().IsRegular())
}

// eachOwnFile visits what bears Parley's own names, and passes over what is removed meanwhile.
func (f *foreignFolder) eachOwnFile(visit func(name string, info fs.FileInfo) error) error {
	return fs.WalkDir(f.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return ignoreAbsence(err)
		}
		if !strings.Contains(name, "/") && !isOwnName(name) {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			err = visit(name, info)
		}
		return ignoreAbsence(err)
	})
}

func isOwnName(name string) bool {
	names := []string{
		lockFile, LayoutFile, rosterFile, JournalFolder, markFile, clientsFolder, RepairFolder,
		StateFolder, ScratchFolder,
		// Other packages make these.
		"console-token", "last-seen", "spool",
	}
	return slices.Contains(names, strings.TrimSuffix(name, tempSuffix)) || strings.HasPrefix(name, DamagedPrefix)
}
