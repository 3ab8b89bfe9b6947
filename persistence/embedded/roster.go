package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const rosterFile = "cluster.json"

// Roster tells a cluster from any other, and its nodes from strangers. Nodes of different releases exchange it.
type Roster struct {
	// Group is the name of the journal's Raft group. It is empty in a roster that is not known.
	Group string `json:"group"`
	// Nodes are in order. One that JetStream has yet to hear is a sentence with its [RaftID].
	Nodes []string `json:"nodes"`
}

// Roster returns that of the cluster to which the directory belongs, as far as it is known.
func (d *Directory) Roster() (roster Roster, err error) {
	content, err := os.ReadFile(d.Path(rosterFile))
	if err == nil {
		err = json.Unmarshal(content, &roster)
	}
	if ignoreAbsence(err) != nil {
		return roster, fmt.Errorf("read %s: %w", d.Path(rosterFile), err)
	}
	return roster, nil
}

// SetRoster replaces the roster in one durable step.
func (d *Directory) SetRoster(roster Roster) error {
	content, _ := json.Marshal(roster) // Texts always encode.
	return writeDurably(d.Path(rosterFile), append(content, '\n'))
}

// RaftID returns what JetStream calls a node whose name it has yet to hear.
func RaftID(node string) (string, error) {
	// Only a running server tells.
	instance, err := server.NewServer(&server.Options{ServerName: node, DontListen: true, NoSigs: true, NoLog: true})
	if err != nil {
		return "", fmt.Errorf("find the Raft id of node %q: %w", node, err)
	}
	instance.Start()
	defer shutDown(instance)
	return instance.Node(), nil
}

// ForgetStrangers has JetStream stop counting a server that is not in the roster and has gone. One that
// has joined without a visit, as an earlier release does, would otherwise count for good. Only the node
// that leads JetStream acts, and only while the roster's nodes are all up.
func (s *Server) ForgetStrangers(ctx context.Context, roster Roster) error {
	const silence = 10 * time.Second
	instance := s.nats.Load()
	// With more peers than a roster holds, the others were meant.
	if !instance.JetStreamIsLeader() || len(s.options.Routes) > len(roster.Nodes) {
		return nil
	}
	state, err := instance.Jsz(nil)
	if err != nil || state.Meta == nil {
		return err
	}
	current := []string{instance.Name()}
	var gone *server.PeerInfo
	for _, peer := range state.Meta.Replicas {
		if peer.Offline || peer.Active > silence {
			gone = peer
		} else if peer.Current {
			current = append(current, peer.Name)
		}
	}
	isDown := func(node string) bool { return !slices.Contains(current, node) }
	if gone == nil || slices.ContainsFunc(roster.Nodes, isDown) {
		return nil
	}
	if err := s.removePeer(ctx, gone.Peer); err != nil {
		return fmt.Errorf("remove %q from the cluster for %s: %w", gone.Name, s.name, err)
	}
	s.log.WarnContext(ctx, "removed a server that is none of the cluster's nodes", "server", gone.Name)
	return nil
}

// removePeer asks through a visitor, since that takes a user of the system account, and the
// configuration of this server may have none.
func (s *Server) removePeer(ctx context.Context, raftID string) error {
	const patience, pause = 5 * time.Second, 50 * time.Millisecond
	system := server.NewAccount(s.nats.Load().SystemAccount().Name)
	owner := newOwner(system)
	options := &server.Options{
		ServerName: visitorName(), Host: loopback, Port: server.RANDOM_PORT, NoSigs: true,
		Cluster: s.options.Cluster, Routes: s.options.Routes,
		Accounts: []*server.Account{system}, SystemAccount: system.Name, Users: []*server.User{owner},
	}
	options.Cluster.Port = server.RANDOM_PORT
	options.Cluster.NoAdvertise = true
	visitor := &Server{name: s.name, options: options, log: s.log, upkeep: newUpkeep(s.log)}
	if err := visitor.launch(options.Clone()); err != nil {
		return err
	}
	defer visitor.Stop()
	conn, err := visitor.Connect(nats.UserInfo(owner.Username, owner.Password))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, _ := json.Marshal(server.JSApiMetaServerRemoveRequest{Peer: raftID}) // Texts always encode.
	for {
		answer, err := conn.RequestWithContext(ctx, server.JSApiRemoveServer, request)
		// Nobody answers until the links are up.
		if errors.Is(err, nats.ErrNoResponders) {
			time.Sleep(pause)
			continue
		}
		if err != nil {
			return err
		}
		var reply server.JSApiMetaServerRemoveResponse
		if err := json.Unmarshal(answer.Data, &reply); err != nil {
			return err
		}
		return reply.ToError()
	}
}
