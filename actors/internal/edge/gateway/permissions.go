package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
)

const (
	// probeName ends the subjects of probes. It is reserved, so no service has it.
	probeName     = messages.ReservedPrefix + "probe"
	probeInterval = time.Second
	// probePatience bounds the wait for the server's answer. Without an answer, the last result stands.
	probePatience = 5 * time.Second
)

// Permissions watches the rights of the broker's user on an outside NATS. NATS tells of a denial
// only by an error on the connection, and says nothing when it withholds a part of a wildcard, so
// each right is tried. The nil Permissions are those of the built-in NATS, which denies nothing.
type Permissions struct {
	conn   *nats.Conn
	logger *slog.Logger
	rights []*right

	mutex  sync.Mutex
	denial error
	// revoked has the broker's own subscriptions, and whether the server has refused or ended each.
	revoked map[string]bool
	prefix  string
}

// right is something that the broker must be allowed.
type right struct {
	what string
	try  func() error
	// errorText, if set, is text in a NATS error that suggests that this right is gone. Trying such a right publishes a
	// message, so it is tried again only after such an error or a reconnect.
	errorText string
	doubted   bool
}

// WatchPermissions fails if a right is missing now. Stop gives the connection its own error handler back.
func WatchPermissions(conn *nats.Conn, broker string, logger *slog.Logger) (_ *Permissions, stop func(), _ error) {
	subjects := messages.Subjects(broker)
	p := &Permissions{conn: conn, logger: logger, revoked: map[string]bool{}, prefix: subjects.Prefix()}
	p.listRights(subjects)
	p.check(true)
	if p.denial != nil {
		return nil, nil, p.denial
	}
	ownHandler := conn.ErrorHandler()
	conn.SetErrorHandler(func(conn *nats.Conn, subscription *nats.Subscription, err error) {
		p.handleError(err)
		if ownHandler != nil {
			ownHandler(conn, subscription, err)
		}
	})
	stopChecks := background.Spawn(context.Background(), p.keepChecking)
	return p, func() {
		stopChecks()
		conn.SetErrorHandler(ownHandler)
	}, nil
}

func (p *Permissions) listRights(subjects messages.Subjects) {
	listen := func(what, subject string) {
		try := func() error { return p.trySubscribe(subject) }
		p.rights = append(p.rights, &right{what: "subscribe to " + what, try: try})
	}
	// This wildcard matches nothing that is sent, and is allowed only if the whole prefix is.
	listen(p.prefix+">", p.prefix+probeName+".>")
	listen("its inbox", p.conn.NewInbox())
	for _, verb := range verbs[1:] {
		area := p.prefix + verb.area + "."
		if verb.area == "api" {
			area += verb.name + "."
		}
		listen(area+">", area+probeName)
	}
	advisory := subjects.Advisory(messages.AdvisoryProbe, probeName)
	p.rights = append(p.rights,
		&right{what: "publish to " + subjects.Activation(">"), errorText: `Publish to "` + subjects.Activation(""),
			try: func() error { return p.tryPublish(subjects.Activation(probeName), "", activationProbe) }},
		&right{what: "publish to its callers' inboxes", errorText: `Publish to "` + messages.InboxMark,
			try: func() error { return p.tryReply(subjects.Activation(probeName)) }},
		&right{what: "publish to " + p.prefix + "advisory.>", errorText: `Publish to "` + p.prefix + "advisory.",
			try: func() error { return p.tryPublish(advisory, "", advisoryProbe) }},
	)
}

const (
	activationProbe = `{"service":"` + probeName + `","ready_groups":0}`
	advisoryProbe   = `{"kind":"` + string(messages.AdvisoryProbe) + `","service":"` + probeName + `","position":0}`
)

// checkAllowed runs do, and returns the server's denial of the subject, or the error that kept it from answering.
func checkAllowed(conn *nats.Conn, subject string, do func() error) error {
	before := conn.LastError()
	if err := do(); err != nil {
		return err
	}
	if err := conn.FlushTimeout(probePatience); err != nil {
		return err
	}
	// The connection keeps its latest error, which may be old, or about something else.
	err := conn.LastError()
	if errors.Is(err, nats.ErrPermissionViolation) && !errors.Is(err, before) &&
		strings.Contains(err.Error(), strconv.Quote(subject)) {
		return err
	}
	return nil
}

func (p *Permissions) trySubscribe(subject string) error {
	return checkAllowed(p.conn, subject, func() error {
		// SubscribeSync would allocate half a megabyte, for each right and each second.
		subscription, err := p.conn.Subscribe(subject, func(*nats.Msg) {})
		if err != nil {
			return err
		}
		return subscription.Unsubscribe()
	})
}

func (p *Permissions) tryPublish(subject, reply, payload string) error {
	message := &nats.Msg{Subject: subject, Reply: reply, Data: []byte(payload)}
	return checkAllowed(p.conn, subject, func() error { return p.conn.PublishMsg(message) })
}

// tryReply answers a request of its own, since a user may have the right to answer and no other.
func (p *Permissions) tryReply(subject string) error {
	subscription, err := p.conn.SubscribeSync(subject)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	inbox := p.conn.NewInbox()
	if err := p.tryPublish(subject, inbox, activationProbe); err != nil {
		return err
	}
	return p.tryPublish(inbox, "", "")
}

func (p *Permissions) handleError(err error) {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, right := range p.rights {
		if right.errorText != "" && strings.Contains(err.Error(), right.errorText) {
			right.doubted = true
		}
	}
	for subject := range p.revoked {
		if strings.Contains(err.Error(), "Subscription to "+strconv.Quote(subject)) {
			p.revoked[subject] = true
		}
	}
}

func (p *Permissions) keepChecking(ctx context.Context) {
	reconnects := p.conn.Stats().Reconnects
	background.Every(ctx, probeInterval, func() {
		if !p.conn.IsConnected() {
			return
		}
		before := p.Err()
		latest := p.conn.Stats().Reconnects
		p.check(latest != reconnects)
		reconnects = latest
		switch after := p.Err(); {
		case after != nil && before == nil:
			p.logger.Error("the broker is not ready", "error", after)
		case after == nil && before != nil:
			p.logger.Info("the broker's NATS user has its rights again")
		}
	})
}

// check tries the rights up to the first that is denied.
func (p *Permissions) check(doubtAll bool) {
	p.mutex.Lock()
	for _, right := range p.rights {
		right.doubted = right.doubted || doubtAll
	}
	p.mutex.Unlock()
	var denial error
	for _, right := range p.rights {
		err := p.try(right)
		if errors.Is(err, nats.ErrPermissionViolation) {
			denial = fmt.Errorf("the broker's NATS user must be allowed to %s: %w", right.what, err)
			break
		}
		if err != nil {
			return
		}
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.denial = denial
}

func (p *Permissions) try(right *right) error {
	p.mutex.Lock()
	due := right.errorText == "" || right.doubted
	p.mutex.Unlock()
	if !due {
		return nil
	}
	err := right.try()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	right.doubted = err != nil
	return err
}

// Err tells which right the broker lacks, if any.
func (p *Permissions) Err() error {
	if p == nil {
		return nil
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.denial == nil && p.revoked[p.prefix+">"] {
		return fmt.Errorf("the broker's NATS user must be allowed to subscribe to %s>", p.prefix)
	}
	return p.denial
}

// follow starts to watch a subscription that is about to be made.
func (p *Permissions) follow(subject string) {
	if p != nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.revoked[subject] = false
	}
}

func (p *Permissions) forget(subject string) {
	if p != nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		delete(p.revoked, subject)
	}
}

// mayRenew reports whether the server has ended a subscription, and no right is known to be missing.
func (p *Permissions) mayRenew(subject string) bool {
	if p == nil {
		return false
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.revoked[subject] && p.denial == nil
}
