package outside

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// accountStorage is what an outside account may store, in bytes of one replica.
type accountStorage struct{ limit, used uint64 }

// unlimited is the limit of an account that has none.
const unlimited = math.MaxUint64

func (j *JetStream) askAccount(ctx context.Context) (*jetstream.AccountInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return j.API.AccountInfo(ctx)
}

// storageOf reckons as NATS does. What is used counts every replica, and so does a limit on the
// whole account, but a tier's limit counts one.
func storageOf(account *jetstream.AccountInfo, replicas int) accountStorage {
	copies := uint64(max(1, replicas))
	tier, tiered := account.Tiers[tierName(replicas)]
	switch {
	case tiered && tier.Limits.MaxStore >= 0:
		return accountStorage{limit: uint64(tier.Limits.MaxStore), used: tier.Store / copies}
	case account.Limits.MaxStore > 0:
		return accountStorage{limit: uint64(account.Limits.MaxStore) / copies, used: account.Store / copies}
	}
	return accountStorage{limit: unlimited}
}

func tierName(replicas int) string { return fmt.Sprint("R", max(1, replicas)) }

// FreeSpace returns how much more of the journal its account would take, if that has a limit.
func (j *JetStream) FreeSpace(ctx context.Context, replicas int) (bytes uint64, known bool) {
	account, err := j.askAccount(ctx)
	if err != nil {
		return 0, false
	}
	storage := storageOf(account, replicas)
	return storage.limit - min(storage.limit, storage.used), storage.limit != unlimited
}

// BlameAccount names the limit of an outside account, if one is what an error comes from.
func BlameAccount(err error, replicas int) error {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	if !refused {
		return err
	}
	var cause string
	switch server.ErrorIdentifier(refusal.ErrorCode) { //nolint:exhaustive // The rest are no limits.
	case server.JSAccountResourcesExceededErr:
		// Room may come back, so a node keeps trying.
		return fmt.Errorf("the journal's NATS account has reached its storage limit; raise it: %w", err)
	case server.JSNoLimitsErr:
		cause = "has no tier " + tierName(replicas) + "; give it one, or choose the replicas of a tier that it has"
	case server.JSMaximumStreamsLimitErr:
		cause = "may not have the journal's three streams; raise its limit on streams"
	case server.JSStreamMaxBytesRequired:
		cause = "requires max_bytes of every stream, which a journal cannot have; lift that"
	default:
		return err
	}
	return permanentError{fmt.Errorf("the journal's NATS account %s: %w", cause, err)}
}
