package upgrade

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/parley/parley/scenarios/internal/process"
)

func TestGoModuleForTheReleaseKeepsWorking(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released build) {
		t.Run("built with the release", func(t *testing.T) { testShop(t, released.source) })
		t.Run("built with this build", func(t *testing.T) { testShop(t, thisSource(t)) })
	})
}

// testShop runs the tests of an outside module, with Parley's packages from a source folder. One of
// them uses a broker of this build.
func testShop(t *testing.T, source string) {
	t.Helper()
	t.Parallel()
	shop, err := filepath.Abs(filepath.Join("testdata", "shop"))
	must(t, err)
	// Reading the folder tells go test that a cached pass depends on its files.
	_, err = os.ReadDir(shop)
	must(t, err)

	// In a workspace, the module gets the libraries that this Parley requires.
	dir := t.TempDir()
	workspace := "GOWORK=" + filepath.Join(dir, "go.work")
	must(t, process.Go(dir, []string{workspace}, "work", "init", shop, source))
	broker := "SHOP_BROKER=" + process.Serve(t).URL()
	must(t, process.Go(shop, []string{workspace, broker}, "test", "-count=1", "-vet=off", "-ldflags=-s -w", "."))
}
