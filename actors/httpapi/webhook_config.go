package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
	"golang.org/x/time/rate"

	"github.com/parley/parley/messages"
)

// Webhook turns a third party's requests into posts. Only To is needed.
type Webhook struct {
	// To is a service or a topic.
	To string `yaml:"to"`
	// Contract and Type default as in any post. A header, or a JSON pointer into the body, may name the type instead.
	Contract    string `yaml:"contract"`
	Type        string `yaml:"type"`
	TypeHeader  string `yaml:"type_header"`
	TypePointer string `yaml:"type_pointer"`
	// GroupHeader or GroupPointer names the group. Without either, each message has a new one.
	GroupHeader  string `yaml:"group_header"`
	GroupPointer string `yaml:"group_pointer"`
	// IDHeader or IDPointer names the id by which a repeat is known. Without either it is Idempotency-Key, if any,
	// or the id that a signature of the scheme "standard" covers.
	IDHeader  string `yaml:"id_header"`
	IDPointer string `yaml:"id_pointer"`
	// RepeatsMayDiffer is for a sender that changes an event when it repeats it. Such a repeat gets 208 in place of
	// 409, on which the sender would go on until the id is forgotten, and the event be taken twice.
	RepeatsMayDiffer bool `yaml:"repeats_may_differ"`
	// Headers travel with the message, beside Content-Type and those of a trace.
	Headers []string `yaml:"headers"`

	// Signature, if set, proves the sender, whose posts are made as User. Without one, the sender needs
	// credentials of its own, as any caller does.
	Signature *Signature `yaml:"signature"`
	// User is a NATS user. Its password is in the environment variable PasswordEnv, or its JWT and seed are in
	// the file Creds. A PasswordEnv without a User holds a token.
	User        string `yaml:"user"`
	PasswordEnv string `yaml:"password_env"`
	Creds       string `yaml:"creds"`
}

// ReadWebhooks reads a file of YAML or JSON that has webhooks by name.
func ReadWebhooks(path string) (map[string]Webhook, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the webhooks: %w", err)
	}
	var webhooks map[string]Webhook
	if err := yaml.Load(content, &webhooks, yaml.WithKnownFields()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for name, described := range webhooks {
		if described.Creds != "" && !filepath.IsAbs(described.Creds) {
			described.Creds = filepath.Join(filepath.Dir(path), described.Creds)
			webhooks[name] = described
		}
	}
	return webhooks, nil
}

func (s *Server) addWebhook(name string, described Webhook) error {
	refusal := cmp.Or(messages.CheckName("its name", name), messages.CheckServiceName("to", described.To))
	if refusal != nil {
		return errors.New(refusal.Message)
	}
	if strings.Contains(name, "/") {
		return errors.New("its name cannot have a slash, which sets it apart from an event's id")
	}
	hook := &webhook{
		name: name, to: described.To, fields: described.fields(name), repeatsMayDiffer: described.RepeatsMayDiffer,
		warnings: rate.Sometimes{Interval: time.Minute},
	}
	for _, f := range hook.fields {
		if err := f.check(); err != nil {
			return err
		}
	}
	for _, header := range described.Headers {
		if slices.Contains(addressHeaders, http.CanonicalHeaderKey(header)) {
			return fmt.Errorf("header %s is Parley's own; name it in a field such as group_header", header)
		}
	}
	var err error
	hook.headers, err = listHeaders(described.Headers)
	if err != nil {
		return err
	}
	s.webhooks[name] = hook
	if described.Signature != nil {
		return s.addSignature(hook, described)
	}
	if described.User+described.PasswordEnv+described.Creds != "" {
		return errors.New("it has credentials and no signature, so anybody could post with them")
	}
	return nil
}

func (w *Webhook) fields(name string) []field {
	id := field{name: "id", into: messages.HeaderID, header: w.IDHeader, pointer: w.IDPointer, prefix: name + "/"}
	if w.IDHeader+w.IDPointer == "" {
		id.header = headerIdempotencyKey
		id.optional = true
		if w.Signature != nil && w.Signature.Scheme == SchemeStandard {
			id.header = standardIDHeader
		}
	}
	return []field{
		id,
		{name: "group", into: messages.HeaderGroup, header: w.GroupHeader, pointer: w.GroupPointer},
		{name: "type", into: messages.HeaderType, fixed: w.Type, header: w.TypeHeader, pointer: w.TypePointer},
		{name: "contract", into: messages.HeaderContract, fixed: w.Contract},
	}
}

func (f *field) check() error {
	ways := slices.DeleteFunc([]string{f.fixed, f.header, f.pointer}, func(way string) bool { return way == "" })
	switch {
	case len(ways) > 1:
		return fmt.Errorf("its %s is named in two ways; give one", f.name)
	case slices.Contains(privateHeaders, http.CanonicalHeaderKey(f.header)):
		return fmt.Errorf("header %s cannot name its %s", f.header, f.name)
	case f.pointer == "":
		return nil
	}
	if refusal := messages.CheckPointer(f.name+"_pointer", f.pointer); refusal != nil {
		return errors.New(refusal.Message)
	}
	return nil
}

func (s *Server) addSignature(hook *webhook, described Webhook) error {
	var err error
	hook.verifier, err = described.Signature.verifier()
	if err != nil {
		return fmt.Errorf("signature: %w", err)
	}
	hook.login, err = described.login()
	if err != nil {
		return err
	}
	through, failed := s.links.borrow(hook.login)
	switch {
	case failed == nil:
		s.links.giveBack(through)
		return nil
	case failed.status == http.StatusUnauthorized && hook.login == login{}:
		return errors.New("NATS asks for credentials; give it a user and a password_env")
	default:
		return errors.New(failed.Message)
	}
}

func (w *Webhook) login() (login, error) {
	if w.PasswordEnv == "" {
		return login{user: w.User, credsFile: w.Creds}, nil
	}
	if w.Creds != "" {
		return login{}, errors.New("give only one of password_env and creds")
	}
	password, err := readSecret("password_env", w.PasswordEnv)
	if w.User == "" {
		return login{token: password}, err
	}
	return login{user: w.User, password: password}, err
}

// readSecret drops the line end that a variable keeps when it is filled from a file.
func readSecret(field, variable string) (string, error) {
	secret := strings.TrimRight(os.Getenv(variable), "\r\n")
	if secret == "" {
		// The name is not shown, as it may be the secret itself, given in the wrong place.
		return "", fmt.Errorf("%s must name an environment variable that is set", field)
	}
	return secret, nil
}
