package embedded

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parley/parley/messages"
)

const (
	clientsFolder = "clients"
	loopback      = "127.0.0.1"
)

// ClientsConfig describes the server that clients connect to.
type ClientsConfig struct {
	// Listen is HOST:PORT, where port 0 picks a free one. If it is empty,
	// ConfigFile decides, and the default is 127.0.0.1:4222.
	Listen string
	// ConfigFile is an optional NATS configuration file, read once. Whatever it
	// says, JetStream is on, syncs every write and stays in Dir, and the log goes
	// to Logger. max_payload defaults to 8 MiB.
	ConfigFile string
	// Account is the one, of several in ConfigFile, that [Server.Connect] joins.
	Account string
	// Cluster, if set, joins the server to those of other nodes, under ClusterName. It is then a
	// visitor, which stores nothing, until [Server.Relaunch].
	Cluster     *Cluster
	ClusterName string
	// Dir holds the users' streams, in its folder clients.
	Dir *Directory
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// StartClients starts the server that clients connect to.
func StartClients(config ClientsConfig) (*Server, error) {
	log := cmp.Or(config.Logger, slog.Default())
	options := &server.Options{}
	if config.ConfigFile != "" {
		if err := readConfigFile(options, config.ConfigFile, log); err != nil {
			return nil, fmt.Errorf("read the NATS configuration %s: %w", config.ConfigFile, err)
		}
	}
	if options.StoreDir != "" {
		log.Warn("the NATS configuration's store_dir is not used", "used", config.Dir.Path(clientsFolder))
	}
	options.Host = cmp.Or(options.Host, loopback)
	options.SyncAlways = true
	options.MaxPayload = cmp.Or(options.MaxPayload, messages.EmbeddedMaxPayloadBytes)
	compressLeafNodesLightly(&options.LeafNode)
	if config.Listen != "" {
		host, portText, addressErr := net.SplitHostPort(config.Listen)
		port, portErr := strconv.ParseUint(portText, 10, 16)
		if addressErr != nil || portErr != nil {
			return nil, fmt.Errorf("cannot listen on %q: expected HOST:PORT, with a port from 0 to 65535",
				config.Listen)
		}
		options.Host = host
		options.Port = cmp.Or(int(port), server.RANDOM_PORT)
	}
	if config.Cluster != nil {
		if err := config.Cluster.join(options, config.ClusterName, 1); err != nil {
			return nil, err
		}
	}
	credentials, err := admitOwner(options, config.Account)
	if err != nil {
		return nil, fmt.Errorf("the NATS configuration %s: %w", config.ConfigFile, err)
	}
	if err := checkExposure(options, credentials != nil); err != nil {
		return nil, err
	}
	run := start
	if config.Cluster != nil {
		run = startVisitor
	}
	started, err := run(clientsFolder, options, config.Dir, log)
	if err == nil {
		started.credentials = credentials
	}
	return started, err
}

// configReport is the error by which NATS reports on a configuration, even one
// that draws only warnings.
type configReport interface {
	error
	Errors() []error
}

func readConfigFile(options *server.Options, path string, log *slog.Logger) error {
	saved, err := os.ReadFile(path) //nolint:gosec // The operator chooses the path.
	if err != nil {
		return err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return err
	}
	// NATS reads no byte order mark, but needs the file itself to find includes beside it.
	if bytes.Equal(text, saved) {
		err = options.ProcessConfigFile(path)
	} else {
		err = options.ProcessConfigString(string(text))
	}
	// A reload would drop the settings that are made after the file is read.
	options.ConfigFile = ""
	if report, ok := errors.AsType[configReport](err); ok && len(report.Errors()) == 0 {
		log.Warn("the NATS configuration has warnings", "warnings", report.Error())
		return nil
	}
	return err
}
