package httpapi

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

func TestBodiesAreBounded(t *testing.T) {
	t.Parallel()
	bounds := defaultLimits
	bounds.heldBytes = 9 << 20
	r := newRig(t, Config{}, bounds)
	const most = messages.EmbeddedMaxPayloadBytes

	largest := strings.Repeat("x", most/4)
	unknownLength := io.MultiReader(strings.NewReader(largest))
	r.expect(r.send(t.Context(), http.MethodPost, "/v1/post/a", unknownLength), 200, "")
	if got := r.receive().Messages[0].Bytes(); string(got) != largest {
		t.Errorf("%d bytes of %d arrived", len(got), len(largest))
	}
	r.expect(r.post("/v1/post/a", largest+"x"), 413, "a quarter of max_payload")
	if line := r.dial(head("/v1/post/a", 1<<30)).firstLine(); !strings.Contains(line, "413") {
		t.Errorf("a length that is too large gave %q", line)
	}
	// Only with its headers is this one more than NATS takes.
	r.expect(r.post("/v1/post/a", strings.Repeat("x", most), "Parley-Group: g"), 413, "more than the broker takes")
	chunked := "POST /v1/post/a HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
	endless := r.dial(fmt.Sprintf("%s%x\r\n%s\r\n0\r\n\r\n", chunked, most+1, strings.Repeat("x", most+1)))
	if line := endless.firstLine(); !strings.Contains(line, "413") {
		t.Errorf("a body of unknown length gave %q", line)
	}

	// Lengths that are only declared hold no room.
	for range 4 {
		r.dial(head("/v1/post/a", most))
	}
	r.await("a large post has room", func() bool {
		return strings.HasPrefix(r.post("/v1/post/a", largest).text, "200")
	})
	// A body gives its room back only after its response has left.
	r.await("its room is free", func() bool { return r.hasRoom(bounds.heldBytes) })
	slow := r.dial(head("/v1/post/a", most) + strings.Repeat("x", most-1))
	r.await("the slow body fills the room", func() bool { return !r.hasRoom(2 << 20) })
	if line := r.dial(head("/v1/post/a", most) + largest[:1<<20]).firstLine(); !strings.Contains(line, "503") {
		t.Errorf("a large body without room gave %q", line)
	}
	r.expect(r.post("/v1/post/a", "small"), 200, "")
	r.check(slow.Close())
	r.await("all room is given back", func() bool { return r.hasRoom(bounds.heldBytes) })
}

func (r *rig) hasRoom(bytes int64) bool {
	return r.server.requestBudget.free.Load() >= bytes
}

func TestSlowClientsAreCutOff(t *testing.T) {
	t.Parallel()
	bounds := defaultLimits
	// The long poll's own request must arrive within these, even after a stall.
	bounds.headerTime = time.Second
	bounds.transferTime = 2 * time.Second
	r := newRig(t, Config{}, bounds)
	poll := r.dial(head("/v1/api/receive/a", 13) + `{"wait":"4s"}`)
	if line := r.dial("POST /v1/post/a HTTP/1.1\r\n").firstLine(); line != "" {
		t.Errorf("half a header gave %q", line)
	}
	if line := r.dial(head("/v1/post/a", 2) + "1").firstLine(); !strings.Contains(line, "408") {
		t.Errorf("half a body gave %q", line)
	}
	if line := poll.firstLine(); !strings.Contains(line, "200") {
		t.Errorf("a long poll gave %q", line)
	}
}

func TestADeliveryThatIsNotReadIsReleased(t *testing.T) {
	t.Parallel()
	for path, request := range map[string]string{
		"/v1/api/receive/a": `{"max":3,"lock_for":"1h"}`,
		"/v1/api/batch/a":   `{"requests":[{"commit":{"next":{"max":3,"lock_for":"1h"}}}]}`,
	} {
		r := newRig(t, Config{}, defaultLimits)
		// More than the sockets hold.
		for range 3 {
			r.expect(r.post("/v1/post/a", strings.Repeat("\xff", 1900<<10), "Parley-Group: g"), 200, "")
		}
		reader := r.dial("")
		r.check(reader.SetReadBuffer(4096))
		_, err := io.WriteString(reader, head(path, len(request))+request)
		r.check(err)
		if line := reader.firstLine(); !strings.Contains(line, "200") {
			t.Fatalf("got %q", line)
		}
		r.check(reader.Close())
		if attempt := r.receive().Messages[0].Attempt; attempt != 1 {
			t.Errorf("%s: the message comes in attempt %d", path, attempt)
		}
	}
}

func TestAReplyWithoutRoomFreesItsGroup(t *testing.T) {
	t.Parallel()
	bounds := defaultLimits
	bounds.heldBytes = 100 << 10
	r := newRig(t, Config{}, bounds)
	for range 2 {
		r.expect(r.post("/v1/post/a", strings.Repeat("x", 60<<10), "Parley-Group: g"), 200, "")
		r.await("its room is free", func() bool { return r.hasRoom(bounds.heldBytes) })
	}
	r.expect(r.post("/v1/api/receive/a", `{"max":2,"lock_for":"1h"}`), 500, "large replies")
	r.receive()
}

func TestSilentConnectionsKeepNobodyOut(t *testing.T) {
	t.Parallel()
	bounds := defaultLimits
	bounds.connections = 2
	bounds.headerTime = time.Hour
	r := newRig(t, Config{}, bounds)
	silent := []rawClient{r.dial(""), r.dial("POST ")}
	for count := 1; count <= 2; count++ {
		r.dial(head("/v1/api/receive/a", 13) + `{"wait":"1m"}`)
		r.await("the receive waits", func() bool { return r.status().Readers == count })
	}
	for i, refused := range append(silent, r.dial("")) {
		if line := refused.firstLine(); line != "" {
			t.Errorf("connection %d: got %q", i, line)
		}
	}
}

func TestRequestsThatNeverEndKeepNobodyOut(t *testing.T) {
	t.Parallel()
	bounds := defaultLimits
	bounds.connections = 2
	bounds.transferTime = time.Hour
	signed := Webhook{To: "a", Signature: &Signature{Header: "X-Signature", SecretEnv: secretEnv}}
	r := newRig(t, Config{Webhooks: map[string]Webhook{"w": signed}}, bounds)
	poll := r.dial(head("/v1/api/receive/a", 13) + `{"wait":"1m"}`)
	r.await("the receive waits", func() bool { return r.status().Readers == 1 })
	// This line comes once the server has taken the headers, and reads the body.
	slow := r.dial(strings.Replace(head("/v1/webhook/w", 2), "Host:", "Expect: 100-continue\r\nHost:", 1))
	if line := slow.firstLine(); line != "HTTP/1.1 100 Continue" {
		t.Fatalf("got %q", line)
	}
	r.expect(r.post("/v1/post/a", "1"), 200, "")
	if line := poll.firstLine(); !strings.Contains(line, "200") {
		t.Errorf("the long poll gave %q", line)
	}
}

func basic(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func TestLinksAreBounded(t *testing.T) {
	t.Parallel()
	bounds := defaultLimits
	bounds.links = 2
	r := newRig(t, Config{}, bounds)
	poll := r.begin(t.Context(), "/v1/api/receive/a", `{"wait":"1m","group":"g"}`, basic("first", "x"))
	r.await("the receive waits", func() bool { return r.status().Readers == 1 })
	for user := range 5 {
		r.await("an idle link makes way", func() bool {
			return strings.HasPrefix(r.post("/v1/post/a", "1", basic(fmt.Sprint(user), "x")).text, "200")
		})
	}
	r.begin(t.Context(), "/v1/api/receive/a", `{"wait":"1m","group":"h"}`, basic("4", "x"))
	r.await("both receives wait", func() bool { return r.status().Readers == 2 })
	r.expect(r.post("/v1/post/a", "1", basic("third", "x")), 503, "the limit")
	r.expect(r.post("/v1/post/a", "1", "Parley-Group: g", basic("first", "x")), 200, "")
	r.expect(<-poll, 200, `"group":"g"`)
}
