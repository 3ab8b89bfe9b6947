package upgrade

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

// releases are the builds that users have. A new release is one more line.
var releases = []*release{
	{commit: "bd0ae6cfc0a5c5f1342dfbfa0d8fcfe17905ad49", format: 1},
}

// currentFormat is the one that this build stores.
const currentFormat = 5

type release struct {
	commit string
	// format is the newest that it can read.
	format int

	once  sync.Once
	built build
	err   error
}

// build is a version of Parley: the folder of its module, and its binary.
type build struct{ source, binary string }

func thisBuild(t *testing.T) build {
	t.Helper()
	return build{source: thisSource(t), binary: process.Binary(t)}
}

func thisSource(t *testing.T) string {
	t.Helper()
	source, err := process.Source()
	must(t, err)
	return source
}

// forEachRelease runs a test for every release, side by side with the other tests.
func forEachRelease(t *testing.T, test func(t *testing.T, released build)) {
	t.Helper()
	forEach(t, releases, test)
}

// forEachOlderFormat is forEachRelease for those that cannot read what this build stores.
func forEachOlderFormat(t *testing.T, test func(t *testing.T, released build)) {
	t.Helper()
	var older []*release
	for _, r := range releases {
		if r.format < currentFormat {
			older = append(older, r)
		}
	}
	forEach(t, older, test)
}

func forEach(t *testing.T, chosen []*release, test func(t *testing.T, released build)) {
	t.Helper()
	t.Parallel()
	for _, r := range chosen {
		t.Run(r.commit[:7], func(t *testing.T) {
			t.Parallel()
			test(t, r.build(t))
		})
	}
}

// build returns the release, which the first call compiles.
func (r *release) build(t *testing.T) build {
	t.Helper()
	repository := thisSource(t)
	tools.Need(t, "Git and the released commit (a shallow clone gets it with git fetch --unshallow)",
		"git", "-C", repository, "cat-file", "-e", r.commit)
	r.once.Do(func() { r.built, r.err = compile(repository, r.commit) })
	must(t, r.err)
	return r.built
}

// compile keeps a commit's source in one place, since Go's build cache knows a package by its folder.
func compile(repository, commit string) (built build, err error) {
	err = process.InCache(filepath.Join("releases", commit), func(dir string) error {
		built = build{source: filepath.Join(dir, "source"), binary: filepath.Join(dir, "parley")}
		if _, err := os.Stat(built.source); err != nil {
			if err := export(repository, commit, built.source); err != nil {
				return fmt.Errorf("export %s: %w", commit, err)
			}
		}
		return process.Compile(built.source, built.binary)
	})
	return built, err
}

// export writes a commit's files to a folder, which appears only when it is whole.
func export(repository, commit, folder string) error {
	archive, err := exec.Command("git", "-C", repository, "archive", "--format=zip", commit).Output()
	if err != nil {
		return err
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	partial := folder + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.CopyFS(partial, files); err != nil {
		return err
	}
	return os.Rename(partial, folder)
}
