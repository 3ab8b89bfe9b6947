package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// admitOwner lets this process into a server that asks for credentials, and returns them. Where
// there are users it adds one, with a random password, who can connect only from inside.
func admitOwner(options *server.Options, accountName string) (nats.Option, error) {
	const useOwnNATS = "run that NATS yourself, and let the broker connect to it"
	switch {
	case len(options.TrustedOperators) > 0 || len(options.TrustedKeys) > 0 || options.TLSMap:
		return nil, errors.New("with an operator or verify_and_map the broker cannot give itself a user; " + useOwnNATS)
	case strings.HasPrefix(options.Authorization, "$2"):
		return nil, errors.New("the broker cannot connect with a hashed token; " +
			"give users in its place, or " + useOwnNATS)
	case options.Authorization != "":
		return nats.Token(options.Authorization), nil
	case options.Username != "":
		options.Users = append(options.Users, &server.User{Username: options.Username, Password: options.Password})
		options.Username, options.Password = "", ""
	}
	account, err := chooseAccount(options, accountName)
	if err != nil || account == nil && !hasOwnUsers(options) {
		return nil, err
	}
	owner := newOwner(account)
	options.Users = append(options.Users, owner)
	if options.AuthCallout != nil {
		options.AuthCallout.AuthUsers = append(options.AuthCallout.AuthUsers, owner.Username)
	}
	return nats.UserInfo(owner.Username, owner.Password), nil
}

func newOwner(account *server.Account) *server.User {
	return &server.User{
		Username: "parley-" + rand.Text(), Password: rand.Text(), Account: account,
		AllowedConnectionTypes: map[string]struct{}{jwt.ConnectionTypeInProcess: {}},
	}
}

// hasOwnUsers reports whether there are users in the global account. If only the system account
// has any, NATS lets everyone else in.
func hasOwnUsers(options *server.Options) bool {
	return slices.ContainsFunc(options.Users, func(u *server.User) bool { return u.Account == nil }) ||
		slices.ContainsFunc(options.Nkeys, func(u *server.NkeyUser) bool { return u.Account == nil })
}

// chooseAccount returns nil for the global account.
func chooseAccount(options *server.Options, name string) (*server.Account, error) {
	var names []string
	accounts := map[string]*server.Account{}
	for _, account := range options.Accounts {
		if account.Name != options.SystemAccount && account.Name != server.DEFAULT_SYSTEM_ACCOUNT {
			names = append(names, account.Name)
			accounts[account.Name] = account
		}
	}
	slices.Sort(names)
	switch {
	case name != "" && accounts[name] == nil:
		return nil, fmt.Errorf("it has no account %q, only %q", name, names)
	case name != "" || len(names) == 0 || hasOwnUsers(options):
		return accounts[name], nil
	case len(names) > 1:
		return nil, fmt.Errorf("it has the accounts %q; say in which of them the broker serves (--account)", names)
	}
	return accounts[names[0]], nil
}
