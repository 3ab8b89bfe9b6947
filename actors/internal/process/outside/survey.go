package outside

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/persistence"
)

// Survey is what the journal's account and servers have said of themselves.
type Survey struct {
	config  *Config
	account *jetstream.AccountInfo
	servers serverReports
}

// Survey asks the account and the servers, and checks their settings. Only a stream tells which servers
// have it, so the rest of the check, [Survey.CheckPlacement], comes after the journal has been opened.
func (j *JetStream) Survey(ctx context.Context) (*Survey, error) {
	account, err := j.askAccount(ctx)
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		if named := cmp.Or(j.config.Domain, j.config.APIPrefix); named != "" {
			err = fmt.Errorf("no JetStream serves its account as %q: %w", named, err)
		}
		return nil, permanentError{fmt.Errorf("the journal's NATS: %w", err)}
	}
	if err != nil {
		return nil, fmt.Errorf("ask about the journal's account: %w", err)
	}
	servers := askServers(ctx, j.config.System, firstAnswerWait)
	if err := servers.checkSettings(account.Domain); err != nil {
		return nil, permanentError{err}
	}
	return &Survey{config: j.config, account: account, servers: servers}, nil
}

// CheckPlacement checks that the survey has reached the server that holds the journal, and returns how
// many replicas that turns out to have.
func (s *Survey) CheckPlacement(ctx context.Context, streams persistence.Config) (replicas int, err error) {
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	placement, err := persistence.Locate(asking, streams)
	if err != nil {
		return 0, err
	}
	if err := s.checkHolder(ctx, placement.Replicas[0].Server); err != nil {
		return 0, err
	}
	return len(placement.Replicas), nil
}

// checkHolder asks once more before it refuses a server that has not answered, since that may only have been busy.
func (s *Survey) checkHolder(ctx context.Context, holder string) error {
	domain := s.account.Domain
	if s.config.RiskUnsynced || s.servers.checkSeen(holder, domain, s.config.Conn) == nil {
		return nil
	}
	servers := askServers(ctx, s.config.System, secondAnswerWait)
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := cmp.Or(servers.checkSettings(domain), servers.checkSeen(holder, domain, s.config.Conn)); err != nil {
		return permanentError{err}
	}
	return nil
}

// Capacity returns what the account may store, in bytes of one replica.
func (s *Survey) Capacity(replicas int) uint64 { return storageOf(s.account, replicas).limit }
