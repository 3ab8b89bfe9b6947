package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/parley/parley/cmd/parley/internal/cli"
)

type versionCommand struct{}

func (*versionCommand) Help() string {
	return `Example:

  parley version --json`
}

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (*versionCommand) Run(_ context.Context, g *cli.Globals) error {
	b := build{Version: version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	return cli.Show(g, b, fmt.Sprintf("parley %s %s %s", b.Version, b.Go, b.Platform))
}

// version is what the go command stamped: the module's version under go install, and the tag or
// commit in a checkout.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
