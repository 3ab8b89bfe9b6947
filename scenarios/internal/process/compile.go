package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// InCache calls use with a folder of the user's cache. It locks the folder meanwhile, since other packages and
// checkouts share it.
func InCache(name string, use func(dir string) error) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	dir := filepath.Join(cache, "parley", name)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	err = use(dir)
	return errors.Join(err, lock.Unlock())
}

// Compile builds the parley of a module's folder, with these extra flags. Go leaves a binary alone that is up to date.
func Compile(source, binary string, flags ...string) error {
	// Linking takes twice as long with the debugger's tables.
	build := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", binary}
	return Go(source, []string{"GOWORK=off"}, slices.Concat(build, flags, []string{"./cmd/parley"})...)
}

// Go runs the go command in a folder, with these extra variables.
func Go(dir string, environment []string, arguments ...string) error {
	command := exec.Command("go", arguments...)
	command.Dir = dir
	command.Env = append(command.Environ(), environment...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("go %s, in %s: %w\n%s", strings.Join(arguments, " "), dir, err, output)
	}
	return nil
}
