package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
)

func startRedis(ctx context.Context, l *lab, dir string) (*server, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	// By default it would rewrite its log at 64 MB, and try to compress each value as it does.
	c := command(ctx, l.conda("redis-server"), "--bind", loopback, "--port", string(ports[0]), "--dir", dir,
		"--appendonly", "yes", "--appendfsync", "always", "--save", "",
		"--auto-aof-rewrite-min-size", "1gb", "--rdbcompression", "no")
	return serve(ctx, c, dir, ports[0].dial, "-address", ports[0].address())
}

func startPostgres(ctx context.Context, l *lab, dir string) (*server, error) {
	return startPostgresWith(ctx, l, dir, "2GB")
}

func startPostgresWith(ctx context.Context, l *lab, dir, memory string) (*server, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	var user syscall.SysProcAttr
	if os.Geteuid() == 0 {
		// PostgreSQL refuses to run as root.
		const nobody = 65534
		user.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return nil, err
		}
	}
	data := filepath.Join(dir, "pg")
	create := command(ctx, l.conda("initdb"), "-U", "postgres", "-A", "trust", data)
	create.Dir, create.SysProcAttr = dir, &user
	if _, err := output(create); err != nil {
		return nil, err
	}
	c := command(ctx, l.conda("postgres"), "-D", data, "-h", loopback, "-p", string(ports[0]), "-k", "",
		"-c", "shared_buffers="+memory, "-c", "max_wal_size=8GB", "-c", "autovacuum_naptime=1", "-c", "jit=off")
	c.SysProcAttr = &user
	ready := func() error {
		return command(ctx, l.conda("pg_isready"), "-h", loopback, "-p", string(ports[0]), "-U", "postgres").Run()
	}
	return serve(ctx, c, dir, ready, "-address", ports[0].address())
}

func startJetStream(ctx context.Context, l *lab, dir string) (*server, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	config := filepath.Join(dir, "nats.conf")
	text := fmt.Appendf(nil, "listen: %s, jetstream { store_dir: %q, sync_interval: always }", ports[0].address(), dir)
	if err := os.WriteFile(config, text, 0o600); err != nil {
		return nil, err
	}
	c := command(ctx, l.built("nats-server"), "-c", config)
	return serve(ctx, c, dir, ports[0].dial, "-address", ports[0].address())
}

func startRestate(ctx context.Context, l *lab, dir string) (*server, error) {
	ports, err := freePorts(4)
	if err != nil {
		return nil, err
	}
	ingress, admin, node, handler := ports[0], ports[1], ports[2], ports[3]
	c := command(ctx, l.restate(), "--no-logo",
		"--bind-ip", loopback, "--bind-port", string(node), "--advertised-host", loopback,
		"--base-dir", filepath.Join(dir, "r"), "--default-num-partitions", "2", "--log-filter", "warn")
	c.Env = append(c.Env, "RESTATE_DISABLE_TELEMETRY=true", "DO_NOT_TRACK=true", "RESTATE_DEFAULT_JOURNAL_RETENTION=0s",
		"RESTATE_ADMIN__BIND_ADDRESS="+admin.address(), "RESTATE_INGRESS__BIND_ADDRESS="+ingress.address())
	ready := func() error { return errors.Join(answers(admin, "/deployments"), answers(ingress, "/restate/health")) }
	return serve(ctx, c, dir, ready,
		"-address", ingress.address(), "-admin", admin.address(), "-listen", handler.address())
}

func answers(p port, path string) error {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + p.address() + path)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
