package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// patience is how long a server may take to start or to stop.
const patience = time.Minute

// command is interrupted when the context ends, so that it can stop its own children.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	c := exec.CommandContext(ctx, program, args...)
	// Every Go program gets its own default collector, whatever the shell has set.
	c.Env = append(os.Environ(), "LC_ALL=C", "GOGC=", "GOMEMLIMIT=")
	c.Cancel = func() error { return c.Process.Signal(os.Interrupt) }
	c.WaitDelay = patience
	return c
}

func output(c *exec.Cmd) (string, error) {
	var complaints bytes.Buffer
	c.Stderr = &complaints
	said, err := c.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", c, err, &complaints)
	}
	return strings.TrimSpace(string(said)), nil
}

// server is a running peer.
type server struct {
	driverFlags []string
	stop        func()
}

// serve starts a command, and returns once ready gives no error.
func serve(ctx context.Context, c *exec.Cmd, dir string, ready func() error, driverFlags ...string) (*server, error) {
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	c.Dir, c.Stdout, c.Stderr = dir, log, log
	if err := c.Start(); err != nil {
		return nil, err
	}
	alive, ended := context.WithCancel(context.Background())
	go func() {
		// Its exit code tells nothing that the driver or the log does not.
		_ = c.Wait()
		ended()
	}()
	stop := func() {
		_ = c.Cancel()
		defer time.AfterFunc(patience, func() { _ = c.Process.Kill() }).Stop()
		<-alive.Done()
	}
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		err := ready()
		if err == nil {
			return &server{driverFlags, stop}, nil
		}
		if ctx.Err() != nil || alive.Err() != nil || time.Since(began) > patience {
			stop()
			said, _ := os.ReadFile(log.Name())
			return nil, fmt.Errorf("%s did not start: %w\n%s", c.Path, err, said)
		}
	}
}

const loopback = "127.0.0.1"

// port is a TCP port on loopback.
type port string

func freePorts(count int) ([]port, error) {
	ports := make([]port, count)
	for i := range ports {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		// All are held until the end, so that they differ.
		defer func() { _ = listener.Close() }()
		ports[i] = port(strings.TrimPrefix(listener.Addr().String(), loopback+":"))
	}
	return ports, nil
}

func (p port) address() string { return loopback + ":" + string(p) }

func (p port) dial() error {
	conn, err := net.Dial("tcp", p.address())
	if err != nil {
		return err
	}
	return conn.Close()
}
