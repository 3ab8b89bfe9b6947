package httpapi

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/messages"
)

// Scheme is a way to sign a webhook.
type Scheme string

const (
	// SchemeBody signs the body alone, and puts that in one header, as GitHub and Shopify do.
	SchemeBody Scheme = "body"
	// SchemeStripe signs a time and the body, in Stripe-Signature.
	SchemeStripe Scheme = "stripe"
	// SchemeStandard signs an id, a time and the body, as Standard Webhooks specifies.
	SchemeStandard Scheme = "standard"
)

const standardIDHeader = "Webhook-Id"

// Signature describes the HMAC of a webhook, which may be in hex or base64.
type Signature struct {
	// Scheme defaults to [SchemeBody].
	Scheme Scheme `yaml:"scheme"`
	// Header holds the signature under [SchemeBody], after Prefix.
	Header string `yaml:"header"`
	Prefix string `yaml:"prefix"`
	// Hash is sha256 by default, or sha512 or sha1.
	Hash string `yaml:"hash"`
	// SecretEnv names the environment variable that holds the secret. While that is being changed,
	// OldSecretEnv names another that is accepted too.
	SecretEnv    string `yaml:"secret_env"`
	OldSecretEnv string `yaml:"old_secret_env"`
}

var hashes = map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}

// verifier is a [Signature] with its keys.
type verifier struct {
	Signature
	keys [][]byte
}

func (s Signature) verifier() (*verifier, error) {
	s.Scheme = cmp.Or(s.Scheme, SchemeBody)
	s.Hash = cmp.Or(s.Hash, "sha256")
	refusal := cmp.Or(messages.CheckChoice("scheme", s.Scheme, SchemeBody, SchemeStripe, SchemeStandard),
		messages.CheckChoice("hash", s.Hash, slices.Sorted(maps.Keys(hashes))...))
	switch {
	case refusal != nil:
		return nil, errors.New(refusal.Message)
	case s.Scheme == SchemeBody && s.Header == "":
		return nil, errors.New("header is missing")
	case s.Scheme != SchemeBody && s.Header+s.Prefix != "":
		return nil, fmt.Errorf("the scheme %s has its own header and prefix", s.Scheme)
	}
	v := &verifier{Signature: s}
	err := v.addKey("secret_env", s.SecretEnv)
	if err == nil && s.OldSecretEnv != "" {
		err = v.addKey("old_secret_env", s.OldSecretEnv)
	}
	return v, err
}

func (v *verifier) addKey(field, variable string) error {
	secret, err := readSecret(field, variable)
	if err != nil {
		return err
	}
	key := []byte(secret)
	if v.Scheme == SchemeStandard {
		key, err = base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) == 0 {
			return fmt.Errorf("the secret in %s must be base64, after any whsec_", variable)
		}
	}
	v.keys = append(v.keys, key)
	return nil
}

// claim is what a request's headers say of its signature.
type claim struct {
	header string
	// preamble is signed ahead of the body. It holds the time, if the scheme has one.
	preamble, unixTime string
	signatures         []string
}

func (v *verifier) readClaim(header http.Header) claim {
	switch v.Scheme {
	case SchemeStripe:
		c := claim{header: "Stripe-Signature"}
		parts := strings.Split(header.Get(c.header), ",")
		c.signatures = valuesAfter("v1=", parts)
		c.unixTime = cmp.Or(valuesAfter("t=", parts)...)
		c.preamble = c.unixTime + "."
		return c
	case SchemeStandard:
		c := claim{header: "Webhook-Signature", unixTime: header.Get("Webhook-Timestamp")}
		c.signatures = valuesAfter("v1,", strings.Fields(header.Get(c.header)))
		// All its values, as they make the message's id. One that was added would make a replay look new.
		c.preamble = strings.Join(header.Values(standardIDHeader), ", ") + "." + c.unixTime + "."
		return c
	default:
		return claim{header: v.Header, signatures: valuesAfter(v.Prefix, header.Values(v.Header))}
	}
}

func valuesAfter(prefix string, parts []string) (values []string) {
	for _, part := range parts {
		if value, found := strings.CutPrefix(strings.TrimSpace(part), prefix); found {
			values = append(values, value)
		}
	}
	return values
}

func (v *verifier) verify(header http.Header, body []byte, now time.Time) *messages.Error {
	c := v.readClaim(header)
	if len(c.signatures) == 0 {
		return messages.Forbidden.Errorf("the request has no signature of the expected form in %s", c.header)
	}
	signsWith := func(key []byte) bool { return c.isSignedWith(hmac.New(hashes[v.Hash], key), body) }
	if !slices.ContainsFunc(v.keys, signsWith) {
		return messages.Forbidden.Errorf("the signature in %s is not that of this request", c.header)
	}
	if v.Scheme == SchemeBody {
		return nil
	}
	seconds, err := strconv.ParseInt(c.unixTime, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > signatureAge {
		return messages.Forbidden.Errorf(
			"the signature's time is more than %s from the present", messages.Duration(signatureAge))
	}
	return nil
}

func (c *claim) isSignedWith(mac hash.Hash, body []byte) bool {
	mac.Write([]byte(c.preamble))
	mac.Write(body)
	sum := mac.Sum(nil)
	inHex := hex.AppendEncode(nil, sum)
	inBase64 := base64.StdEncoding.AppendEncode(nil, sum)
	return slices.ContainsFunc(c.signatures, func(given string) bool {
		return hmac.Equal([]byte(strings.ToLower(given)), inHex) || hmac.Equal([]byte(given), inBase64)
	})
}
