package embedded_test

import (
	"fmt"
	"os"

	"github.com/parley/parley/persistence/embedded"
)

// Only one broker at a time can have a data directory.
func ExampleLock() {
	path, err := os.MkdirTemp("", "parley-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(path) }()

	dir, first := embedded.Lock(path)
	_, second := embedded.Lock(path)
	fmt.Println(first, second != nil, dir.Unlock())
	// Output: <nil> true <nil>
}
