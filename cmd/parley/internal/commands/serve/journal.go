package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/stored"
	"github.com/parley/parley/cmd/parley/internal/webserver"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// journalFlags say where serve keeps the journal, unless that is only on its own disk.
type journalFlags struct {
	Node              string         `group:"Cluster" placeholder:"NAME" help:"This node's name, which no other has."`
	Cluster           string         `group:"Cluster" placeholder:"HOST:PORT" help:"Address for the links between nodes, which take this port and the next."`
	Peers             []string       `group:"Cluster" placeholder:"HOST:PORT" help:"The --cluster addresses of the nodes, with commas between."`
	ClusterSecretFile string         `group:"Cluster" placeholder:"FILE" help:"Holds the secret that all nodes share; needed beyond loopback. $PARLEY_CLUSTER_SECRET does the same."`
	ClusterCert       string         `group:"Cluster" placeholder:"FILE" help:"This node's certificate, for mutual TLS on the links."`
	ClusterKey        string         `group:"Cluster" placeholder:"FILE" help:"Its private key."`
	ClusterCA         string         `group:"Cluster" name:"cluster-ca" placeholder:"FILE" help:"The authority that signed the nodes' certificates."`
	Restore           input.NonEmpty `group:"Cluster" placeholder:"FILE" help:"Make the journal from this backup, if there is none yet. Give it to every node at its first start."`

	Journal              string `group:"Outside journal" env:"PARLEY_JOURNAL" placeholder:"URL" help:"Keep the journal on this JetStream. Further processes with the same journal stand by."`
	JournalCreds         string `group:"Outside journal" placeholder:"FILE" help:"Its user's credentials, unless the URL has them."`
	JournalContext       string `group:"Outside journal" placeholder:"NAME" help:"A context of the nats CLI for it, or its .json file, for any other kind of credentials or TLS."`
	JournalSystem        string `group:"Outside journal" env:"PARLEY_JOURNAL_SYSTEM" placeholder:"URL" help:"The system account of the servers that hold it, to check that they fsync."`
	JournalSystemContext string `group:"Outside journal" placeholder:"NAME" help:"A context for that."`
	Replicas             int    `group:"Outside journal" placeholder:"N" help:"Copies of a new journal (default: 3 on a cluster, else 1)."`
	RiskLostCommits      bool   `group:"Outside journal" help:"Start without that check. Unless the servers have sync_interval: always, a power cut loses acknowledged commits."`
	RiskOpenJournal      bool   `group:"Outside journal" help:"Start although the clients' account can read, change or delete the journal."`
}

func (f *journalFlags) outside() bool { return f.Journal+f.JournalContext != "" }

// hasOutsideSettings reports whether a flag is given that only an outside journal takes.
func (f *journalFlags) hasOutsideSettings() bool {
	hasLogin := f.JournalCreds+f.JournalSystem+f.JournalSystemContext != ""
	return hasLogin || f.Replicas != 0 || f.RiskLostCommits || f.RiskOpenJournal
}

func (f *journalFlags) Validate() error {
	clustered := f.Cluster != "" || len(f.Peers) > 0
	switch {
	case clustered && (f.Node == "" || f.Cluster == "" || len(f.Peers) == 0):
		return errors.New("a cluster needs all of --node, --cluster and --peers")
	case clustered && f.outside():
		return errors.New("give either --cluster or --journal")
	case !clustered && f.ClusterSecretFile+f.ClusterCert+f.ClusterKey+f.ClusterCA != "":
		return errors.New("the --cluster-… flags need --cluster")
	case !clustered && !f.outside() && f.Node != "":
		return errors.New("--node needs --cluster or --journal")
	case !f.outside() && f.hasOutsideSettings():
		return errors.New("--replicas and the --journal-… and --risk-… flags need --journal")
	case f.Replicas < 0 || f.Replicas > 5:
		return errors.New("--replicas must be from 1 to 5")
	}
	return nil
}

// configure fills in a broker's configuration, and returns what closes the connections it opens.
func (f *journalFlags) configure(config *actors.Config, g *cli.Globals, log *slog.Logger) (hangUp func(), err error) {
	config.Restore = string(f.Restore)
	if f.Cluster != "" {
		secret := strings.TrimSpace(os.Getenv("PARLEY_CLUSTER_SECRET"))
		if f.ClusterSecretFile != "" {
			secret, err = webserver.ReadPassword(f.ClusterSecretFile)
			if err != nil {
				return nil, fmt.Errorf("--cluster-secret-file: %w", err)
			}
		}
		config.Cluster = &actors.Cluster{
			Node: f.Node, Listen: f.Cluster, Peers: f.Peers, Secret: secret,
			CertFile: f.ClusterCert, KeyFile: f.ClusterKey, CAFile: f.ClusterCA,
		}
	}
	if !f.outside() {
		return func() {}, nil
	}
	journal := &actors.OutsideJournal{
		Replicas:     f.Replicas,
		Node:         f.Node,
		RiskUnsynced: f.RiskLostCommits,
		RiskOpen:     f.RiskOpenJournal,
	}
	// The journal has credentials of its own, so none of the clients' flags apply.
	own := cli.Globals{
		Timeout: g.Timeout, Server: f.Journal, Creds: f.JournalCreds, Context: f.JournalContext,
		WithoutSelectedContext: true,
	}
	conn, settings, err := own.ConnectWithSettings(cli.ReconnectForGood(log.With("nats", "journal"))...)
	if err != nil {
		return nil, fmt.Errorf("the journal: %w", err)
	}
	journal.Conn = conn
	journal.Domain = settings.JSDomain
	journal.APIPrefix = settings.JSAPIPrefix
	if f.JournalSystem+f.JournalSystemContext != "" {
		own.Creds = ""
		own.Context = f.JournalSystemContext
		own.Server = f.JournalSystem
		journal.System, err = own.Connect()
		if err != nil {
			journal.Conn.Close()
			return nil, fmt.Errorf("the journal's system account: %w", err)
		}
	}
	config.Journal = journal
	return func() {
		journal.Conn.Close()
		journal.System.Close()
	}, nil
}

// explain adds the way out to an error that keeps a broker from starting, or halts it.
func (f *journalFlags) explain(err error, dataDir string) error {
	_, damaged := errors.AsType[*persistence.DamageError](err)
	switch {
	case damaged && (f.Cluster != "" || f.outside()):
		return fmt.Errorf("%w. %s", err, stored.WayOutOfSharedDamage)
	case errors.Is(err, actors.ErrJournalUnchecked):
		const text = "%w. Give --journal-system URL, or vouch for their sync_interval: always with --risk-lost-commits"
		return fmt.Errorf(text, err)
	case errors.Is(err, actors.ErrJournalOpen):
		return fmt.Errorf("%w. Give the journal an account of its own, or accept that with --risk-open-journal", err)
	}
	return stored.Explain(err, dataDir)
}

// checkPorts finds a clash on the cluster's ports, which NATS would only log. Other faults of the
// address are left to the broker.
func checkPorts(ctx context.Context, cluster *actors.Cluster) error {
	if cluster == nil {
		return nil
	}
	host, text, _ := net.SplitHostPort(cluster.Listen)
	first, _ := strconv.Atoi(text)
	if first == 0 || cluster.Secret == "" && !embedded.IsLoopback(host) {
		return nil
	}
	for _, port := range []int{first, first + 1} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		if err == nil {
			_ = listener.Close() // It has taken no connection.
		} else if errors.Is(err, syscall.EADDRINUSE) {
			const text = "%w: stop the program that has the port, " +
				"or choose another with --cluster HOST:PORT, which takes that port and the next"
			return fmt.Errorf(text, err)
		}
	}
	return nil
}
