// Package process runs the real parley binary for tests. A package that uses it calls [Main] from
// its TestMain.
package process

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	hasMain bool
	// binaryDir holds this package's own link to the binary, once that is built.
	binaryDir string
	buildOnce = sync.OnceValues(build)
)

// Main runs a package's tests, and then removes the binary that they built.
func Main(m *testing.M) {
	hasMain = true
	defer func() { _ = os.RemoveAll(binaryDir) }()
	// The developer's own settings would send the spans of the tests' workers to a real collector.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name) // It is set, so its name is valid.
		}
	}
	m.Run()
}

// Overlap runs more tests at once than there are cores, for the TestMain of a package whose tests mostly wait
// for elections, timeouts or disks. Under the race detector they have no time to spare, so there it does nothing.
func Overlap() {
	if !raceDetector() {
		_ = flag.Set("test.parallel", "8") // The testing package defines it.
	}
}

// Binary returns the path of the parley binary, which the first call builds. It has the race
// detector if the tests do. PARLEY_TEST_BINARY names one to use instead.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := buildOnce()
	if err != nil {
		tb.Fatalf("build parley: %v", err)
	}
	return path
}

func build() (string, error) {
	if given := os.Getenv("PARLEY_TEST_BINARY"); given != "" {
		return given, nil
	}
	if !hasMain {
		return "", errors.New("TestMain must call process.Main")
	}
	root, err := Source()
	if err != nil {
		return "", err
	}
	// All packages build in one folder, since linking takes seconds.
	err = InCache("builds", func(shared string) error {
		race := fmt.Sprintf("-race=%t", raceDetector())
		binary := filepath.Join(shared, "parley"+race)
		if err := Compile(root, binary, race); err != nil {
			return err
		}
		own, err := os.MkdirTemp(shared, "test-")
		if err != nil {
			return err
		}
		binaryDir = own
		// A hard link stays as it is when another checkout replaces the binary.
		return os.Link(binary, filepath.Join(own, "parley"))
	})
	return filepath.Join(binaryDir, "parley"), err
}

// Source returns the folder of this build's module, for a test that compiles from it.
func Source() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	return root, dependOnSources(root)
}

// dependOnSources opens the product's folders. go test notes what a test opens but not what its
// children do, and would otherwise serve a cached pass after the product has changed.
func dependOnSources(root string) error {
	_, err := os.Stat(filepath.Join(root, "go.mod"))
	for _, dir := range []string{"actors", "cmd", "messages", "persistence"} {
		visit := func(_ string, _ fs.DirEntry, err error) error { return err }
		err = errors.Join(err, filepath.WalkDir(filepath.Join(root, dir), visit))
	}
	return err
}

func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
