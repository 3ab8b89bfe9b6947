package schemas

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/parleytest"
)

const subjects = messages.Subjects(messages.DefaultBroker)

// start returns a broker on which an array of type text passes after 800,000 steps, and a number at once.
func start(t *testing.T) *parleytest.Broker {
	const levels = 18
	t.Parallel()
	var defs strings.Builder
	for level := range levels {
		fmt.Fprintf(&defs, `"d%d":{"allOf":[{"$ref":"#/$defs/d%[2]d"},{"$ref":"#/$defs/d%[2]d"}]},`, level, level+1)
	}
	var catalog messages.Catalog
	must(t, messages.Decode(fmt.Appendf(nil, `{
		"message_types":{"text":{"validation":"json_schema","schema":{
			"if":{"type":"array"},"then":{"$ref":"#/$defs/d0"},"else":{"type":"integer"},"$defs":{%s"d%d":{}}}}},
		"contracts":{"texts":{"text":"any"}},
		"services":{"a":{"contracts":["texts"]},"b":{}},
		"topics":{"both":{"to":["b","a"]}}}`, &defs, levels), &catalog))
	return parleytest.Start(t, catalog)
}

// A body must be long to be granted many steps.
func text(size int) string { return `["` + strings.Repeat("x", size) + `"]` }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func request(t *testing.T, conn *nats.Conn, subject, payload string) string {
	t.Helper()
	reply, err := conn.Request(subject, []byte(payload), time.Minute)
	must(t, err)
	return string(reply.Data)
}

func TestACostlyBodyHoldsUpOnlyItsOwnCaller(t *testing.T) {
	commit := subjects.API(messages.VerbCommit, "b")
	body := text(20_000)
	for name, costly := range map[string]struct{ subject, payload string }{
		"a post":            {subjects.Post("a"), body},
		"a large post":      {subjects.Post("a"), text(200_000)},
		"a post to a topic": {subjects.Post("both"), body},
		"a commit":          {commit, `{"ops":[{"op":"post","to":"a","body":` + body + `}]}`},
		"a batch": {
			subjects.API(messages.VerbBatch, "b"),
			`{"requests":[{"commit":{"ops":[{"op":"post","to":"a","body":` + body + `}]}}]}`,
		},
		"a send whose dialog gives its type": {commit, `{"ops":[{"op":"send","handle":"h","body":` + body + `}]}`},
		"a send on a dialog just begun": {
			commit, `{"ops":[{"op":"begin","to":"a"},{"op":"send","body":` + body + `}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			conn := start(t).Connect()
			request(t, conn, commit, `{"ops":[{"op":"begin","to":"a","handle":"h"}]}`)
			replies, err := conn.SubscribeSync("_INBOX.*.*")
			must(t, err)
			must(t, conn.PublishRequest(costly.subject, "_INBOX.own.costly", []byte(costly.payload)))
			must(t, conn.PublishRequest(subjects.Post("b"), "_INBOX.own.later", nil))
			must(t, conn.PublishRequest(subjects.Post("a"), "_INBOX.other.checked", []byte("1")))
			must(t, conn.PublishRequest(subjects.API(messages.VerbReceive, "b"), "_INBOX.other.plain", nil))
			for _, want := range []string{"other.checked", "other.plain", "own.costly", "own.later"} {
				reply, err := replies.NextMsg(time.Minute)
				must(t, err)
				if reply.Subject != "_INBOX."+want || strings.Contains(string(reply.Data), `"error"`) {
					t.Fatalf("got %s on %s, want the reply to %s", reply.Data, reply.Subject, want)
				}
			}
		})
	}
}

func TestASendWhoseDialogGivesItsTypeIsStillChecked(t *testing.T) {
	conn := start(t).Connect()
	commit := subjects.API(messages.VerbCommit, "b")
	request(t, conn, commit,
		`{"ops":[{"op":"begin","to":"a","handle":"typed"},{"op":"begin","to":"b","handle":"free"}]}`)
	for handles, refused := range map[string]bool{`"free"`: false, `"typed"`: true, `"free","typed"`: true} {
		reply := request(t, conn, commit, `{"ops":[{"op":"send","handles":[`+handles+`],"body":true}]}`)
		if strings.Contains(reply, "invalid_body") != refused || strings.Contains(reply, `"error"`) != refused {
			t.Errorf("a send on %s got %s", handles, reply)
		}
	}
}

// The first post is slow, so the rest pile up behind it, and then in the spool.
func TestPostsWithoutAReplySubjectKeepTheirOrder(t *testing.T) {
	broker := start(t)
	conn := broker.Connect()
	want := []string{text(20_000)}
	for i := range 5000 {
		want = append(want, strconv.Itoa(i))
	}
	for i, body := range want {
		header := nats.Header{messages.HeaderGroup: {"g"}}
		post := &nats.Msg{Subject: subjects.Post("a"), Header: header, Data: []byte(body)}
		if i < len(want)-1 {
			must(t, conn.PublishMsg(post))
			continue
		}
		_, err := conn.RequestMsg(post, time.Minute)
		must(t, err)
	}
	var got []string
	for _, message := range broker.Receive("a") {
		got = append(got, string(message.Bytes()))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %d posts: %.10q", len(got), got)
	}
}

func TestAStopStoresThePostsThatAreBeingChecked(t *testing.T) {
	broker := start(t)
	conn := broker.Connect()
	must(t, conn.Publish(subjects.Post("a"), []byte(text(20_000))))
	must(t, conn.Flush())
	broker.Restart()
	if depth := broker.Status("a").Depth; depth != 1 {
		t.Errorf("%d posts are stored", depth)
	}
}

func TestAnApplyWithSourcesFollowsThePostsThatAreBeingChecked(t *testing.T) {
	broker := start(t)
	conn := broker.Connect()
	const posts = 3
	for range posts {
		must(t, conn.Publish(subjects.Post("a"), []byte(text(20_000))))
	}
	reply := request(t, conn, subjects.Admin(messages.VerbApply), `{
		"message_types":{"text":{"validation":"empty"}},
		"sources":{"web":{"stream":"WEB","subjects":["web.>"],"to":"b"}}}`)
	if strings.Contains(reply, `"error"`) {
		t.Fatal(reply)
	}
	if depth := broker.Status("a").Depth; depth != posts {
		t.Errorf("%d posts are stored", depth)
	}
}
