package httpapi

import (
	"net/http"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// login is a set of NATS credentials. The zero value is none.
type login struct {
	user, password string
	// token is a NATS token, or the JWT of a bearer user.
	token string
	// credsFile is for a webhook.
	credsFile string
}

func readLogin(r *http.Request) (login, *failure) {
	authorization := r.Header.Get("Authorization")
	if authorization == "" {
		return login{}, nil
	}
	if user, password, isBasic := r.BasicAuth(); isBasic && user != "" {
		return login{user: user, password: password}, nil
	}
	if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") && token != "" {
		return login{token: strings.TrimSpace(token)}, nil
	}
	const rule = "Authorization must be Basic, with a NATS user and its password, or Bearer, with a token"
	return login{}, unauthorized(rule)
}

func unauthorized(why string) *failure {
	return &failure{messages.Forbidden.Errorf("%s", why), http.StatusUnauthorized}
}

// options returns the credentials, and the inbox prefix that docs/access.md gives their user.
func (l login) options() ([]nats.Option, *failure) {
	user := l.user
	credentials := nats.UserInfo(l.user, l.password)
	if l.credsFile != "" {
		credentials = nats.UserCredentials(l.credsFile)
	} else if claims, err := jwt.DecodeUserClaims(l.token); err == nil {
		user = claims.Name
		// NATS checks the JWT, and takes one without a signature only from a bearer user.
		credentials = nats.UserJWT(
			func() (string, error) { return l.token, nil },
			func([]byte) ([]byte, error) { return nil, nil })
	} else if l.token != "" {
		credentials = nats.Token(l.token)
	}
	if user == "" {
		return []nats.Option{credentials}, nil
	}
	prefix := "_INBOX_" + user
	if len(user) > messages.MaxNameBytes || !messages.IsLiteralSubject(prefix) || strings.ContainsAny(user, "*>") {
		return nil, unauthorized("the user's name cannot be part of its inbox, " + messages.Quote(prefix))
	}
	return []nats.Option{credentials, nats.CustomInboxPrefix(prefix)}, nil
}
