package durable

import (
	"flag"
	"log"
	"os"
	"testing"

	"github.com/parley/parley/scenarios/internal/process"
)

var (
	full = flag.Bool("full", false,
		"run at full size: 10,000 orders, steps and calls, and 1,000,000 rounds and sleepers")
	seed = flag.Uint64("seed", 1, "seed for when and whom to kill")
)

// TestMain is also the main function of the workers that are killed.
func TestMain(m *testing.M) {
	if version := os.Getenv(versionVariable); version != "" {
		log.Fatal(serveOrders(version))
	}
	process.Main(m)
}

func size(small, whole int) int {
	if *full {
		return whole
	}
	return small
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
