package cli

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/persistence/embedded"
)

// A fork leaves its URL, token and all, in a temporary folder that only its user can enter. That
// user's commands find it there, so the token is never on a command line, which all users can see.
const forkAccessPrefix = "parley-access-"

// ForkURLFile is the file in that folder which has the URL.
const ForkURLFile = "url"

// ShareForkURL leaves a fork's address where its user's commands find it.
func ShareForkURL(address string) (*embedded.Scratch, error) {
	folder, err := embedded.NewScratch("", forkAccessPrefix)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(folder.Path, ForkURLFile), []byte(address+"\n"), 0o600); err != nil {
		return nil, errors.Join(err, folder.Remove())
	}
	return folder, nil
}

// connectToOwnFork is for servers that have refused a connection. It returns nil unless they are one
// of the user's forks.
func connectToOwnFork(servers []string, options []nats.Option) *nats.Conn {
	if len(servers) != 1 {
		return nil
	}
	for _, folder := range embedded.ListScratch(os.TempDir(), forkAccessPrefix) {
		fork := readForkURL(folder)
		if fork == nil || !leadsTo(servers[0], fork) {
			continue
		}
		// The token goes to the fork's own address. A name may have others, where anyone could listen.
		toFork := func(o *nats.Options) error {
			o.Servers = []string{fork.String()}
			return nil
		}
		conn, err := nats.Connect(fork.String(), slices.Concat(options, []nats.Option{forgetCredentials, toFork})...)
		if err == nil {
			return conn
		}
	}
	return nil
}

func readForkURL(folder string) *url.URL {
	content, err := os.ReadFile(filepath.Join(folder, ForkURLFile)) //nolint:gosec // The folder is the user's own.
	address, parseErr := url.Parse(strings.TrimSpace(string(content)))
	if err != nil || parseErr != nil {
		return nil
	}
	return address
}

func leadsTo(server string, fork *url.URL) bool {
	if !strings.Contains(server, "://") {
		server = "nats://" + server
	}
	given, err := url.Parse(server)
	if err != nil {
		return false
	}
	if cmp.Or(given.Port(), strconv.Itoa(nats.DefaultPort)) != fork.Port() {
		return false
	}
	wanted, _ := net.LookupIP(given.Hostname()) // A name without addresses leads nowhere.
	own, _ := net.LookupIP(fork.Hostname())
	return slices.ContainsFunc(own, func(ip net.IP) bool {
		return ip.IsLoopback() && slices.ContainsFunc(wanted, ip.Equal)
	})
}
