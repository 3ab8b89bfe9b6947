package parleytest

import (
	"context"
	"io"
	"os"
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/catalogfile"
)

// CatalogFile returns the catalog in a file for parley apply, to give to [Start]. A mistake in it
// fails the test, and names its line. If the file refers to what other catalogs declare, pass those
// as earlier, and to Start too.
func CatalogFile(t testing.TB, path string, earlier ...messages.Catalog) messages.Catalog {
	t.Helper()
	b := &Broker{t: t, log: io.Discard}
	defer b.Close()
	content, err := os.ReadFile(path)
	b.check(err)
	file, err := catalogfile.Parse(path, content)
	b.check(err)
	// Only a broker finds every mistake, and Start would not know the lines.
	b.open(earlier)
	return must(b, func(ctx context.Context) (messages.Catalog, error) {
		if _, err := b.admin.Apply(ctx, messages.Apply{Catalog: file.Catalog, DryRun: true}); err != nil {
			return messages.Catalog{}, file.Locate(err)
		}
		return file.Catalog, nil
	})
}
