package access

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// overHTTP posts as a user, or with no credentials if that is empty.
func (s site) overHTTP(t *testing.T, user, path, body string) (status int, reply string) {
	t.Helper()
	address := s.API() + "/v1/" + path
	request, err := http.NewRequestWithContext(patient(t), http.MethodPost, address, strings.NewReader(body))
	must(t, err)
	if user != "" {
		request.SetBasicAuth(user, secret+user)
	}
	request.Header.Set(messages.HeaderTimeout, "1ms")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	content, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	return response.StatusCode, string(content)
}

// mayPublish asks NATS itself.
func mayPublish(t *testing.T, conn *nats.Conn, subject string) bool {
	t.Helper()
	must(t, errors.Join(conn.Publish(subject, []byte("{}")), conn.Flush()))
	denial := conn.LastError()
	return denial == nil || !strings.Contains(denial.Error(), fmt.Sprintf("Publish to %q", subject))
}

func TestEachUserHasOverHTTPTheRightsThatItHasOverNATS(t *testing.T) {
	s := newStockedSite(t)
	kinds := []string{
		"post", "call", "read/group", "read/groups", "read/keys",
		"api/commit", "api/receive", "api/rollback", "api/renew", "api/state", "api/batch",
	}
	allowed := map[string]int{}
	for _, user := range users {
		conn := s.Connect(as(user)...)
		for _, kind := range kinds {
			for _, name := range []string{"shop", "orders", "orders.eu", "orders.shop", "shop/orders"} {
				may := mayPublish(t, conn, subjects.Prefix()+strings.ReplaceAll(kind, "/", ".")+"."+name)
				if may {
					allowed[user]++
				}
				status, reply := s.overHTTP(t, user, kind+"/"+name, "{}")
				if may == (status == http.StatusForbidden) || status == http.StatusUnauthorized {
					t.Errorf("%s, at %s/%s: NATS allows it: %t; HTTP gives %d %s", user, kind, name, may, status, reply)
				}
			}
		}
	}
	if allowed["shop"] != 6 || allowed["web"] != 2 {
		t.Errorf("NATS allows so many: %v; want 6 verbs for shop, and 2 for web", allowed)
	}
}

func TestOverHTTPAServiceReachesNothingOfAnother(t *testing.T) {
	s := newStockedSite(t)
	orders := s.client("orders")
	must(t, failure(orders.Do(patient(t), func(ops *client.Ops) { ops.Begin("orders").Send(client.Text("", secret)) })))
	held := receive(t, orders)
	tx := fmt.Sprintf(`{"tx":%q}`, held.Tx)
	end := fmt.Sprintf(`{"ops":[{"op":"end","handle":%q}]}`, held.Messages[0].Handle)
	for _, test := range []struct {
		user, path, body string
		status           int
		want             string
	}{
		// The operator goes first, so that the API has a connection with every right.
		{"operator", "api/renew/orders", tx, 200, "locked_until"},
		{"shop", "api/commit/orders", tx, 403, "parley.main.api.commit.orders"},
		{"shop", "api/commit/shop/../orders", tx, 400, "cannot end a NATS subject"},
		{"shop", "api/commit/shop", tx, 410, "lock_lost"},
		{"shop", "api/batch/shop", `{"requests":[{"rollback":` + tx + `}]}`, 200, "lock_lost"},
		{"shop", "api/commit/shop", end, 404, "unknown_handle"},
		{"shop", "api/state/shop", `{"command":"TryGetValue","key":"own"}`, 200, `"value":"shop"`},
		{"shop", "admin/status", "", 404, "nothing at"},
		{"operator", "admin/status", "", 404, "nothing at"},
		{"", "api/commit/orders", tx, 401, "Authorization"},
		{"stranger", "api/commit/orders", tx, 401, "refused the credentials"},
		{"orders", "api/commit/orders", tx, 200, "position"},
	} {
		status, reply := s.overHTTP(t, test.user, test.path, test.body)
		if status != test.status || !strings.Contains(reply, test.want) {
			t.Errorf("%q at %s got %d %s; want %d with %s", test.user, test.path, status, reply, test.status, test.want)
		}
	}
	if log := s.Log(); strings.Contains(log, secret) {
		t.Errorf("the log has a password or a body:\n%s", log)
	}
}
