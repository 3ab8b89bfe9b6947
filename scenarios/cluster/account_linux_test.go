package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/process"
)

// limit gives the journal's account a storage limit in a tier or, for "", as a whole.
func (o outside) limit(t *testing.T, tier string, bytes int64) {
	account, err := o[0].LookupAccount("JOURNAL")
	must(t, err)
	must(t, account.DisableJetStream())
	limits := server.JetStreamAccountLimits{MaxStore: bytes, MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1}
	must(t, account.EnableJetStream(map[string]server.JetStreamAccountLimits{tier: limits}, nil))
}

func TestAnAccountsStorageLimitIsTheJournalsRoom(t *testing.T) {
	t.Parallel()
	for name, tier := range map[string]string{"tiered": "R1", "whole": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const limit, minFree = 64 << 20, 63 << 20
			o := startOutside(t, fit)
			o.limit(t, tier, limit)
			s := o.site(t, 1, "--min-free-disk", "63MiB")
			caller := client.New(s.Connect(), "filler")
			load.Eventually(t, func(ctx context.Context) error {
				var value strings.Builder
				for value.Len() < 256<<10 {
					value.WriteString(rand.Text())
				}
				command := messages.StateCommand{
					Command: messages.AddOrUpdate, Key: rand.Text(), Global: true, TTL: increment("").TTL,
					Value: fmt.Appendf(nil, "%q", value.String()),
				}
				_, err := caller.State(ctx, command)
				if !errors.Is(err, messages.Full) || !strings.Contains(err.Error(), "near its storage limit") {
					return errors.Join(errors.New("the limit is not named"), err)
				}
				return nil
			})
			load.Eventually(t, func(ctx context.Context) error {
				status, err := s.Admin.Status(ctx, messages.StatusQuery{Resources: true})
				if err != nil {
					return err
				}
				used := status.Resources
				if used.FreeDisk == nil || *used.FreeDisk >= minFree+used.ReservedDisk || *used.FreeDisk < limit/2 {
					return fmt.Errorf("the resources are %+v", used)
				}
				return nil
			})
		})
	}
}

func TestAMissingTierIsNamed(t *testing.T) {
	t.Parallel()
	o := startOutside(t, fit)
	o.limit(t, "R3", 1<<30)
	refuses(t, "account has no tier R1", o.flags()...)
}

// A systemd unit with DynamicUser runs as a user whom the system's files do not list, without $HOME.
func TestOnlyAContextByNameNeedsAHome(t *testing.T) {
	t.Parallel()
	const unlistedUser = 61234
	o := startOutside(t, fit)
	binary := process.Binary(t)
	dir := t.TempDir()
	homeless := func(arguments ...string) *exec.Cmd {
		command := exec.CommandContext(patient(t), binary, arguments...)
		command.Dir = dir
		command.Env = []string{}
		command.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: unlistedUser, HostID: os.Getuid(), Size: 1}},
		}
		return command
	}
	serve := homeless("serve", "--http", "off", "--nats", o.as("app"))
	if err := serve.Start(); err != nil {
		t.Skipf("this needs the right to make a user namespace: %v", err)
	}
	t.Cleanup(func() { _, _ = serve.Process.Kill(), serve.Wait() })
	load.Eventually(t, func(context.Context) error {
		if output, err := homeless("status", "--server", o.as("app")).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	})
	must(t, homeless("status", "--context", contextFile(t, o.as("app"), "description", "by its file")).Run())
	output, err := homeless("status", "--server", o.as("app"), "--context", "shop").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "give the context's .json file") {
		t.Errorf("a context by name gives %v: %s", err, output)
	}
}
