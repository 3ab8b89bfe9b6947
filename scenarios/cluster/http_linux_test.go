package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
)

// overHTTP sends a request to a node again and again, until it succeeds.
func overHTTP(t *testing.T, n *nodes.Node, path, body, id string) (reply []byte) {
	t.Helper()
	load.Eventually(t, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.API()+path, strings.NewReader(body))
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+nodes.Token)
		if id != "" {
			request.Header.Set("Idempotency-Key", id)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		reply, err = io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			err = fmt.Errorf("%s: %s", response.Status, reply)
		}
		return errors.Join(err, response.Body.Close())
	})
	return reply
}

func TestEveryNodeServesTheHTTPAPI(t *testing.T) {
	t.Parallel()
	s := startCluster(t, nodes.LoopbackHosts(t), "--api", "127.0.0.1:0", "--api-proxy")
	_, err := s.Admin.Apply(patient(t), messages.Apply{Catalog: messages.Catalog{
		Services: map[string]messages.Service{"a": {}},
	}})
	must(t, err)
	first := overHTTP(t, s.Nodes[0], "/v1/post/a", "1", "once")
	leader := s.Whole().Leader
	leader.Kill()

	others := s.Others(leader)
	for _, n := range others {
		if again := overHTTP(t, n, "/v1/post/a", "1", "once"); string(again) != string(first) {
			t.Errorf("%s answers the repeat with %s; the first reply was %s", n.Name, again, first)
		}
	}
	var received messages.Reply
	reply := overHTTP(t, others[0], "/v1/api/receive/a", `{"groups":9,"wait":"10s"}`, "")
	if messages.Decode(reply, &received) != nil || len(received.Deliveries) != 1 {
		t.Fatalf("got %s; want one delivery", reply)
	}
	overHTTP(t, others[1], "/v1/api/commit/a", fmt.Sprintf(`{"id":"c","tx":%q}`, received.Deliveries[0].Tx), "")
}
