package httpapi

import (
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startNATS returns a server with its address.
func startNATS(t *testing.T, options *server.Options) (*server.Server, string) {
	options.Host = "127.0.0.1"
	options.Port = server.RANDOM_PORT
	options.NoSigs = true
	started := must(server.NewServer(options))
	started.Start()
	t.Cleanup(started.Shutdown)
	if !started.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return started, started.Addr().String()
}

func brokerOn(t *testing.T, url string, options ...nats.Option) *rig {
	conn := must(nats.Connect(url, options...))
	t.Cleanup(conn.Close)
	return startBroker(t, conn)
}

func TestNoCallerGetsTheBrokersOwnRights(t *testing.T) {
	t.Parallel()
	onlyPosts := &server.Permissions{Publish: &server.SubjectPermission{Allow: []string{"parley.main.post.a"}}}
	deaf := &server.Permissions{Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}}}
	options := &server.Options{Users: []*server.User{
		{Username: "broker", Password: "b"},
		{Username: "deaf", Password: "d", Permissions: deaf},
		{Username: "web", Password: "w", Permissions: onlyPosts},
	}}
	outside, address := startNATS(t, options)
	r := brokerOn(t, "nats://broker:b@"+address)
	r.serve(Config{Public: true}, defaultLimits)

	anonymous := r.post("/v1/post/a", "1")
	r.expect(anonymous, 401, "Authorization")
	if !strings.HasPrefix(anonymous.header.Get("WWW-Authenticate"), "Basic") {
		t.Errorf("the headers are %v", anonymous.header)
	}
	r.expect(r.post("/v1/post/a", "1", basic("broker", "")), 401, "refused")
	r.expect(r.post("/v1/post/a", "1", "Authorization: Bearer b"), 401, "refused")
	r.expect(r.post("/v1/post/a", "1", basic("deaf", "d")), 403, "allow it _INBOX_deaf.>")
	r.expect(r.post("/v1/post/a", "1", basic("web", "w"), "Origin: https://example.com"), 403, "another site")
	r.expect(r.post("/v1/post/a", "1", basic("web", "w"), "Host: parley.example.com"), 200, "")
	r.expect(r.post("/v1/post/a", "1", basic("web", "wrong")), 401, "refused")
	r.expect(r.post("/v1/api/receive/a", "", basic("web", "w")), 403, "parley.main.api.receive.a")
	if depth := r.status().Depth; depth != 1 {
		t.Errorf("%d were posted; want 1", depth)
	}

	revoked := options.Clone()
	revoked.Users = revoked.Users[:2]
	r.check(outside.ReloadOptions(revoked))
	r.await("the user is refused", func() bool {
		return strings.HasPrefix(r.post("/v1/post/a", "1", basic("web", "w")).text, "401")
	})
}

func TestATokenIsABearerToken(t *testing.T) {
	t.Parallel()
	_, address := startNATS(t, &server.Options{Authorization: "t0ken"})
	r := brokerOn(t, address, nats.Token("t0ken"))
	r.serve(Config{Public: true}, defaultLimits)
	r.expect(r.post("/v1/post/a", "1"), 401, "")
	r.expect(r.post("/v1/post/a", "1", "Authorization: Bearer other"), 401, "")
	r.expect(r.post("/v1/post/a", "1", "Authorization: Bearer "+strings.Repeat("x", 5000)), 401, "max_control_line")
	r.expect(r.post("/v1/post/a", "1", "Authorization: bearer t0ken"), 200, "")
}

func TestAJWTNeedsToBeABearerUsers(t *testing.T) {
	t.Parallel()
	operator := must(nkeys.CreateOperator())
	account := must(nkeys.CreateAccount())
	accounts := &server.MemAccResolver{}
	accountID := must(account.PublicKey())
	if err := accounts.Store(accountID, must(jwt.NewAccountClaims(accountID).Encode(operator))); err != nil {
		t.Fatal(err)
	}
	trusted := []string{must(operator.PublicKey())}
	_, address := startNATS(t, &server.Options{TrustedKeys: trusted, AccountResolver: accounts})
	issue := func(change func(*jwt.UserClaims)) (token, seed string) {
		user := must(nkeys.CreateUser())
		claims := jwt.NewUserClaims(must(user.PublicKey()))
		change(claims)
		return must(claims.Encode(account)), string(must(user.Seed()))
	}
	brokerToken, brokerSeed := issue(func(*jwt.UserClaims) {})
	webToken, _ := issue(func(claims *jwt.UserClaims) {
		claims.Name = "web"
		claims.BearerToken = true
		claims.Pub.Allow.Add("parley.main.post.a")
		claims.Sub.Allow.Add("_INBOX_web.>")
	})
	creds := writeFile(t, string(must(jwt.FormatUserConfig(brokerToken, []byte(brokerSeed)))))
	r := brokerOn(t, address, nats.UserJWTAndSeed(brokerToken, brokerSeed))
	signature := &Signature{Header: "X-Signature", SecretEnv: secretEnv}
	webhooks := map[string]Webhook{"w": {To: "a", Creds: creds, Signature: signature}}
	r.serve(Config{Public: true, Webhooks: webhooks}, defaultLimits)

	r.expect(r.post("/v1/post/a", "1"), 401, "")
	r.expect(r.post("/v1/post/a", "1", "Authorization: Bearer "+brokerToken), 401, "")
	r.expect(r.post("/v1/post/a", "1", "Authorization: Bearer "+webToken), 200, "")
	r.expect(r.post("/v1/call/a", "1", "Authorization: Bearer "+webToken), 403, "")
	r.expect(r.post("/v1/webhook/w", "1", "X-Signature: "+hexSignature(secret, "1")), 200, "")
}
