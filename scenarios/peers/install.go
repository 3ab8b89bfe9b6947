package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

func (l *lab) conda(program string) string { return filepath.Join(l.cache, "env", "bin", program) }

func (l *lab) restate() string {
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	return filepath.Join(l.cache, "node_modules", "@restatedev", "restate-server-linux-"+arch, "bin", "restate-server")
}

func (l *lab) build(ctx context.Context, module, pkg, program string) error {
	dir := filepath.Join(l.source, module)
	_, err := output(command(ctx, "go", "build", "-C", dir, "-buildvcs=false", "-o", l.built(program), pkg))
	return err
}

func (l *lab) buildDriver(ctx context.Context) error {
	return l.build(ctx, "scenarios/peers", "./driver", "driver")
}

// buildParley builds the driver too, which every peer needs.
func buildParley(ctx context.Context, l *lab) (string, error) {
	if err := l.build(ctx, ".", "./cmd/parley", "parley"); err != nil {
		return "", err
	}
	if err := l.buildDriver(ctx); err != nil {
		return "", err
	}
	commit, err := output(command(ctx, "git", "-C", l.source, "describe", "--always", "--dirty"))
	return commit + " (" + runtime.Version() + ")", err
}

// buildNATS builds the version of the server that Parley embeds.
func buildNATS(ctx context.Context, l *lab) (string, error) {
	if err := l.build(ctx, ".", "github.com/nats-io/nats-server/v2", "nats-server"); err != nil {
		return "", err
	}
	return version(ctx, l.built("nats-server"))
}

func installRedis(ctx context.Context, l *lab) (string, error) {
	return l.fromCondaForge(ctx, "redis-server")
}

func installPostgres(ctx context.Context, l *lab) (string, error) {
	return l.fromCondaForge(ctx, "postgres")
}

func (l *lab) fromCondaForge(ctx context.Context, program string) (string, error) {
	return provide(ctx, l.conda(program), "micromamba", "create", "-q", "-y", "-p", filepath.Join(l.cache, "env"),
		"--override-channels", "-c", "conda-forge", "postgresql", "redis-server")
}

func installRestate(ctx context.Context, l *lab) (string, error) {
	return provide(ctx, l.restate(),
		"npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", l.cache,
		"@restatedev/restate-server")
}

// provide runs an installer unless the program is there, and returns the program's version.
func provide(ctx context.Context, program, installer string, args ...string) (string, error) {
	if _, missing := os.Stat(program); missing != nil {
		if _, err := output(command(ctx, installer, args...)); err != nil {
			return "", err
		}
	}
	return version(ctx, program)
}

func version(ctx context.Context, program string) (string, error) {
	said, err := output(command(ctx, program, "--version"))
	return regexp.MustCompile(`\d+(\.\d+)+`).FindString(said), err
}
