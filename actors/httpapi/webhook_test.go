package httpapi

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

const (
	secretEnv, secret       = "TEST_SECRET", "whsec_c2VjcmV0"
	oldSecretEnv, oldSecret = "TEST_OLD_SECRET", "an old one"
)

func TestMain(m *testing.M) {
	if os.Setenv(secretEnv, secret+"\r\n") != nil || os.Setenv(oldSecretEnv, oldSecret) != nil {
		panic("the secrets cannot be set")
	}
	m.Run()
}

func sign(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func hexSignature(key, text string) string { return hex.EncodeToString(sign(key, text)) }

func base64Signature(key, text string) string {
	return base64.StdEncoding.EncodeToString(sign(key, text))
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func webhookRig(t *testing.T, file string) *rig {
	return newRig(t, Config{Webhooks: must(ReadWebhooks(writeFile(t, file)))}, defaultLimits)
}

func TestSignatures(t *testing.T) {
	t.Parallel()
	r := webhookRig(t, `
body: {to: a, signature: {header: X-Sig, prefix: sha256=, secret_env: TEST_SECRET, old_secret_env: TEST_OLD_SECRET}}
stripe: {to: a, signature: {scheme: stripe, secret_env: TEST_SECRET}}
standard: {to: a, signature: {scheme: standard, secret_env: TEST_SECRET}}`)
	const body = `{ "n": 1 }`
	now := fmt.Sprint(time.Now().Unix())
	stale := fmt.Sprint(time.Now().Add(-6 * time.Minute).Unix())
	stripe := func(stated, signed string) []string {
		return []string{"Stripe-Signature: t=" + stated + ",v1=00,v1=" + hexSignature(secret, signed+"."+body)}
	}
	standard := func(id, at string) []string {
		return []string{
			"Webhook-Id: " + id, "Webhook-Timestamp: " + at,
			"Webhook-Signature: v1,AA== v1," + base64Signature("secret", "m1."+at+"."+body),
		}
	}
	good := "X-Sig: sha256=" + hexSignature(secret, body)
	for i, test := range []struct {
		hook    string
		headers []string
		refusal string
	}{
		{"body", []string{good, "Host: hooks.example.com", "X-Forwarded-For: 192.0.2.1"}, ""},
		{"body", []string{"X-Sig: sha256=" + strings.ToUpper(hexSignature(secret, body))}, ""},
		{"body", []string{"X-Sig: sha256=" + base64Signature(oldSecret, body)}, ""},
		{"body", nil, "no signature"},
		{"body", []string{"X-Sig: " + hexSignature(secret, body)}, "no signature"},
		{"body", []string{"X-Sig: sha256="}, "not that of this request"},
		{"body", []string{good[:len(good)-2]}, "not that of this request"},
		{"body", []string{"X-Sig: sha256=" + hexSignature("", body)}, "not that of this request"},
		{"body", []string{"X-Sig: sha256=" + hexSignature(secret, `{"n":1}`)}, "not that of this request"},
		{"stripe", stripe(now, now), ""},
		{"stripe", stripe(stale, stale), "more than 5m"},
		{"stripe", stripe(now, stale), "not that of this request"},
		{"standard", standard("m1", now), ""},
		{"standard", standard("m1", stale), "more than 5m"},
		{"standard", standard("m2", now), "not that of this request"},
		{"standard", append(standard("m1", now), "Webhook-Id: m2"), "not that of this request"},
	} {
		status, posts := 200, 1
		if test.refusal != "" {
			status, posts = 403, 0
		}
		before := r.status().Depth
		r.expect(r.post("/v1/webhook/"+test.hook, body, test.headers...), status, test.refusal)
		if added := r.status().Depth - before; added != posts {
			t.Errorf("case %d made %d posts", i, added)
		}
	}
	before := r.status().Depth
	r.expect(r.post("/v1/webhook/standard", body, standard("m1", now)...), 200, "")
	if r.status().Depth != before {
		t.Error("the signed id does not tell a repeat")
	}
}

func TestAWebhookAddressesItsMessage(t *testing.T) {
	t.Parallel()
	r := webhookRig(t, `
pointers: {to: a, id_pointer: /id, group_pointer: /order/number, type: default, headers: [X-Event]}
headers: {to: a, id_header: x-delivery, group_header: X-Order, type_header: X-Event}`)
	const body = "\uFEFF" + `{"id":"1","order":{"number":7.0}}`
	for range 2 {
		headers := []string{"X-Event: paid", "Parley-Group: chosen", "Cookie: c", "Traceparent: p", "Tracestate: s"}
		r.expect(r.post("/v1/webhook/pointers?from=shop", body, headers...), 200, `"dialog":"~d1"`)
	}
	delivery := r.receive()
	want := messages.Headers{"X-Event": "paid", "traceparent": "p", "tracestate": "s"}
	if message := delivery.Messages[0]; delivery.Group != "7" || !maps.Equal(message.Headers, want) {
		t.Errorf("got %+v", delivery)
	}
	// Another webhook's id is another id.
	byHeaders := r.post("/v1/webhook/headers", "a=1", "X-Delivery: 1", "X-Order: 8", "X-Event: paid")
	r.expect(byHeaders, 200, `"dialog":"~d2"`)
	if delivery := r.receive(); delivery.Group != "8" || delivery.Messages[0].Type != "paid" {
		t.Errorf("got %+v", delivery)
	}

	for body, want := range map[string]string{
		`{"id":"2"}`:                               "no string or number at /order/number",
		`{"id":"","order":{"number":1}}`:           "no string or number at /id",
		`{"id":"2","order":{"number":1}`:           "needs a JSON body: not valid JSON at byte",
		`{"id":"2","id":"3","order":{"number":1}}`: "duplicate",
		``: "needs a JSON body",
		`{"id":"2","order":{"number":"1\r\nA:"}}`: "line break",
		`{"id":"2 ","order":{"number":1}}`:        "space",
	} {
		r.expect(r.post("/v1/webhook/pointers", body), 400, want)
	}
	r.expect(r.post("/v1/webhook/headers", "1", "X-Order: 8"), 400, "no header x-delivery")
	r.expect(r.post("/v1/webhook/pointers", body, "Origin: https://example.com"), 403, "another site")
	r.expect(r.post("/v1/webhook/other", body), 404, "no webhook")
	if depth := r.status().Depth; depth != 2 {
		t.Errorf("%d were posted; want 2", depth)
	}
}

func TestARepeatThatDiffersIsRefusedUnlessItMay(t *testing.T) {
	t.Parallel()
	r := webhookRig(t, `
strict: {to: a, id_pointer: /id}
lenient: {to: a, id_pointer: /id, repeats_may_differ: true}
lost: {to: absent, id_pointer: /id, repeats_may_differ: true}`)
	for hook, status := range map[string]int{"strict": 409, "lenient": 208} {
		r.expect(r.post("/v1/webhook/"+hook, `{"id":1,"try":1}`, "Traceparent: first"), 200, "")
		r.expect(r.post("/v1/webhook/"+hook, `{"id":1,"try":1}`, "Traceparent: second"), 200, "")
		r.expect(r.post("/v1/webhook/"+hook, `{"id":1,"try":3}`), status, "id_reused")
	}
	r.expect(r.post("/v1/webhook/lost", `{"id":1}`), 404, "unknown_service")
	if depth := r.status().Depth; depth != 2 {
		t.Errorf("%d were posted; want 2", depth)
	}
}

func TestRefusedEventsAreLoggedWithoutAFlood(t *testing.T) {
	t.Parallel()
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer func() { _ = log.Close() }()
	r := newRig(t, Config{Logger: slog.New(slog.NewTextHandler(log, nil)), Webhooks: map[string]Webhook{
		"signed":  {To: "a", Signature: &Signature{Header: "X-Signature", SecretEnv: secretEnv}},
		"pointed": {To: "a", GroupPointer: "/group"},
	}}, defaultLimits)
	for range 3 {
		r.expect(r.post("/v1/webhook/signed", "1", "X-Signature: 00"), 403, "")
		r.expect(r.post("/v1/webhook/pointed", `{"group":"private "}`), 400, "")
	}
	logged := string(must(os.ReadFile(log.Name())))
	counts := map[string]int{"webhook=signed status=403": 1, "webhook=pointed status=400": 1, "private": 0}
	for text, want := range counts {
		if strings.Count(logged, text) != want {
			t.Errorf("the log should have %q %d times:\n%s", text, want, logged)
		}
	}
}

func TestMistakesInWebhooksAreFoundAtTheStart(t *testing.T) {
	t.Parallel()
	r := startBroker(t, nil)
	const signed = "to: a, signature: {header: X, secret_env: TEST_SECRET"
	for fields, want := range map[string]string{
		"":                                      "to is missing",
		"to: a, group_pointr: /a":               "group_pointr",
		"to: a, group_pointer: a":               "JSON pointer",
		"to: a, id_pointer: /a, id_header: X":   "two ways",
		"to: a, group_header: Authorization":    "cannot name its group",
		"to: a, headers: [cookie]":              "never travels",
		"to: a, headers: [parley-group]":        "Parley's own",
		"to: a, user: u":                        "anybody could post",
		"to: a, signature: {secret_env: X}":     "header is missing",
		"to: a, signature: {header: X}":         "secret_env must name",
		signed + ", hash: md5}":                 "sha256",
		signed + ", scheme: stripe}":            "its own header",
		signed + "}, password_env: TEST_UNSET":  "password_env must name",
		signed + "}, creds: c, password_env: P": "only one",
	} {
		webhooks, err := ReadWebhooks(writeFile(t, "w: {"+fields+"}"))
		if err == nil {
			_, err = New(Config{Connect: r.broker.ConnectGuest, Webhooks: webhooks})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %q", fields, err, want)
		}
	}
	// Its id 1 would be the id eu/1 of the webhook shop.
	_, err := New(Config{Connect: r.broker.ConnectGuest, Webhooks: map[string]Webhook{"shop/eu": {To: "a"}}})
	if err == nil || !strings.Contains(err.Error(), "slash") {
		t.Errorf("a name with a slash gave %v", err)
	}
}

func TestAFileOfWebhooksReadsAsItIsSaved(t *testing.T) {
	t.Parallel()
	const text = "w:\r\n  to: a\r\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, content := range []string{"\uFEFF" + text, utf16, `{"w":{"to":"a"}}`} {
		got, err := ReadWebhooks(writeFile(t, content))
		if err != nil || !reflect.DeepEqual(got, map[string]Webhook{"w": {To: "a"}}) {
			t.Errorf("%q: got %v, %v", content, got, err)
		}
	}
}
