package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// lab is the folders of a run.
type lab struct {
	// source is the top of the repository.
	source string
	// cache keeps the installed peers from run to run.
	cache string
	// scratch has what this run builds and stores.
	scratch string
}

func newLab(ctx context.Context) (*lab, error) {
	module, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}"))
	if err != nil {
		return nil, err
	}
	l := &lab{source: filepath.Join(module, "..", "..")}
	if l.cache, err = cacheDir(); err != nil {
		return nil, fmt.Errorf("find a folder for the peers; set PEERS: %w", err)
	}
	if l.scratch, err = os.MkdirTemp("", "peers-"); err != nil {
		return nil, err
	}
	// PostgreSQL may run as another user.
	return l, os.Chmod(l.scratch, 0o711)
}

func cacheDir() (string, error) {
	if given := os.Getenv("PEERS"); given != "" {
		return filepath.Abs(given)
	}
	if os.Geteuid() == 0 {
		// PostgreSQL will not run as root, and nobody else can read root's home.
		return "/var/cache/parley/peers", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "parley", "peers"), err
}

func (l *lab) built(program string) string { return filepath.Join(l.scratch, program) }

// measure starts a system afresh, runs each of its settings once, and stops it.
func (l *lab) measure(ctx context.Context, s *system, seconds float64, into figures) (err error) {
	dir := filepath.Join(l.scratch, s.name+"-data")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, os.RemoveAll(dir))
		// The next system must not wait for this one's writes.
		syscall.Sync()
	}()
	program, before, after := l.built("parley"), []string{"bench", "--json", "--dir", dir}, []string{}
	if s.start != nil {
		running, err := s.start(ctx, l, dir)
		if err != nil {
			return err
		}
		defer running.stop()
		program, before, after = l.built("driver"), running.driverFlags, []string{s.name}
	}
	for _, setting := range s.settings {
		duration := []string{"-t", fmt.Sprint(seconds)}
		args := slices.Concat(before, setting.flags(), duration, after, []string{setting.workload})
		line, err := output(command(ctx, program, args...))
		if err != nil {
			return err
		}
		var got figure
		if err := json.Unmarshal([]byte(line), &got); err != nil || got.PerSecond <= 0 {
			return errors.Join(fmt.Errorf("%s gave no rate: %s", setting, line), err)
		}
		log.Printf("  %-10s %-28s %9.0f /s", s.title, setting, got.PerSecond)
		into[run{s, setting}] = append(into[run{s, setting}], got)
	}
	return nil
}

func (l *lab) hardware(ctx context.Context) (string, error) {
	cpu, cpuErr := output(command(ctx, "lscpu"))
	kernel, kernelErr := output(command(ctx, "uname", "-srm"))
	findmnt := command(ctx, "findmnt", "--noheadings", "--first-only", "--output", "FSTYPE", "--target", l.scratch)
	disk, diskErr := output(findmnt)
	var info syscall.Sysinfo_t
	if err := errors.Join(cpuErr, kernelErr, diskErr, syscall.Sysinfo(&info)); err != nil {
		return "", fmt.Errorf("describe the hardware: %w", err)
	}
	if disk == "tmpfs" {
		return "", fmt.Errorf("%s is in memory, where fsync does nothing: set TMPDIR to a folder on a disk",
			os.TempDir())
	}
	model := strings.TrimSpace(strings.TrimPrefix(regexp.MustCompile(`Model name:.*`).FindString(cpu), "Model name:"))
	gibibytes := float64(info.Totalram) * float64(info.Unit) / (1 << 30)
	return fmt.Sprintf("%d cores of %s, %.0f GiB, %s, %s", runtime.NumCPU(), model, gibibytes, disk, kernel), nil
}
