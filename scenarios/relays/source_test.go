package relays

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages"
)

const webSource = `{"sources":{"web":{"stream":"WEB","subjects":["web.*"],"to":"orders","group_token":2}}}`

var webStream = jetstream.StreamConfig{Name: "WEB", Subjects: []string{"web.*"}}

func TestGroupRules(t *testing.T) {
	t.Parallel()
	for rule, want := range map[string]string{
		`,"group_token":2`:                "token",
		`,"group_header":"customer"`:      "header",
		`,"group_pointer":"/customer/id"`: "12345678901234567890",
		`,"group_pointer":"/a~1b/1"`:      "å",
		``:                                "own",
	} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t)
			const source = `"stream":"WEB","subjects":["web.>"],"to":"orders","type":"order"`
			s.apply(`{"sources":{"web":{` + source + rule + `}}}`)
			s.publishWith("web.token", nats.Header{"Customer": {"header"}, "Parley-Group": {"own"}},
				`{"customer":{"id":12345678901234567890},"a/b":[0,"\u00e5"]}`)
			group, m := s.take()
			fromSource := m.From == messages.FromSource && m.Subject == "web.token" && m.OneWay
			if group != want || !fromSource || m.Type != "order" || m.Headers["Customer"] != "header" {
				t.Errorf("got %+v in group %q", m, group)
			}
		})
	}
}

func TestSourcesShareAStream(t *testing.T) {
	s := newSite(t)
	s.apply(`{"services":{"audit":{}},"sources":{
		"paid":{"stream":"WEB","subjects":["web.*.paid"],"to":"orders","group_token":2},
		"all":{"stream":"WEB","subjects":["web.>"],"to":"audit"}}}`)
	s.publish("web.a.seen", "1")
	s.publish("web.a.paid", "2")
	s.publish("web.a.seen", "3", "4")
	s.expect("a:2")
	status := s.until(func(status *messages.Status) bool {
		return status.Sources[0].Sequence+status.Sources[1].Sequence == 8
	})
	if audit, orders := status.Services[0], status.Services[1]; audit.Depth != 4 || orders.Depth != 0 {
		t.Errorf("the services are %+v", status.Services)
	}
	s.expectDead()
}

func TestSourceTakesEachMessageOnce(t *testing.T) {
	s := newSite(t)
	s.makeStream(webStream)
	s.publish("web.a", "earlier")
	s.apply(webSource)
	want := []string{"a:earlier"}
	publish := func() {
		for range 20 {
			s.publish("web.a", strconv.Itoa(len(want)))
			want = append(want, "a:"+strconv.Itoa(len(want)))
		}
	}
	for range 3 {
		publish()
		s.stop()
		publish()
		s.start()
	}
	_, err := s.admin.Drop(s.ctx, messages.Drop{Kind: messages.KindSource, Name: "web"})
	must(t, err)
	publish()
	s.apply(webSource)
	s.expect(want...)
	s.publish("web.a", "last")
	s.expect("a:last")
	s.expectDead()
}

func TestInvalidMessagesBecomeDeadLetters(t *testing.T) {
	s := newSite(t)
	s.apply(`{"message_types":{"order":{"schema":{"required":["sku"]}}},"contracts":{"ordering":{"order":"initiator"}},
		"services":{"orders":{"contracts":["ordering"]}},
		"sources":{"web":{"stream":"WEB","subjects":["web.*"],"to":"orders","group_pointer":"/c"}}}`)
	huge := strings.Repeat("x", int(s.conn.MaxPayload()))
	s.publish("web.a", `{"c":"a"}`, `{"sku":1}`, `{"c":"~a","sku":1}`, huge)
	s.publishWith("web.a", nats.Header{"Parley-Type": {"other"}}, `{"c":"a"}`)
	s.publish("web.\xff", `{"c":"a","sku":2}`)
	s.expect(`a:{"c":"a","sku":2}`)
	letters := s.expectDead(
		"invalid: invalid_body", "no string or number at /c", `starts with "~"`, "too_large", "contract_violation")
	whole, err := s.admin.DeadLetter(s.ctx, letters[3].ID)
	if err != nil || string(whole.Bytes()) != huge || whole.Subject != "web.a" {
		t.Errorf("the large letter is not whole: %v", err)
	}
	s.apply(`{"message_types":{"order":{}}}`)
	first := messages.DeadSelection{DeadFilter: messages.DeadFilter{IDs: []uint64{letters[0].ID}}}
	_, err = s.admin.Redrive(s.ctx, messages.DeadRedrive{DeadSelection: first})
	must(t, err)
	s.expect(`a:{"c":"a"}`)
}

func TestSourceDropsNothingByItsID(t *testing.T) {
	s := newSite(t)
	s.apply(`{"sources":{
		"a":{"stream":"A","subjects":["a.*"],"to":"orders","group_header":"G"},
		"b":{"stream":"B","subjects":["b.*"],"to":"orders","group_header":"G"}}}`)
	header := nats.Header{"Nats-Msg-Id": {"1001"}, "G": {"g"}}
	s.publishWith("a.paid", header, "paid")
	s.expect("g:paid")
	s.publishWith("b.refunded", header, "refunded")
	s.expect("g:refunded")
	s.publishWith("a.paid", nats.Header{"nats-msg-id": {"1001"}, "G": {"g"}}, "paid")
	s.expect("g:paid")
	longID := strings.Repeat("x", 2*messages.MaxIDBytes)
	s.publishWith("a.paid", nats.Header{"Nats-Msg-Id": {longID}, "G": {"g"}}, "long")
	s.expect("g:long")
	s.expectDead()
}

func TestIDNamesTheGroup(t *testing.T) {
	s := newSite(t)
	s.apply(`{"sources":{
		"a":{"stream":"A","subjects":["a"],"to":"orders","group_header":"Nats-Msg-Id"},
		"b":{"stream":"B","subjects":["b"],"to":"orders","group_header":"Nats-Msg-Id"}}}`)
	for _, subject := range []string{"a", "b"} {
		s.publishWith(subject, nats.Header{"Nats-Msg-Id": {"1001"}}, subject)
		s.expect("1001:" + subject)
	}
}

func TestApplyChecksTheStream(t *testing.T) {
	s := newSite(t)
	s.makeStream(jetstream.StreamConfig{Name: "WEB", Subjects: []string{"shop.*"}})
	mustMention(t, s.tryApply(webSource), "nothing would come on")
	s.makeStream(jetstream.StreamConfig{Name: "JOBS", Retention: jetstream.WorkQueuePolicy})
	_, err := s.streams.CreateConsumer(s.ctx, "JOBS", jetstream.ConsumerConfig{Durable: "other"})
	must(t, err)
	mustMention(t, s.tryApply(`{"sources":{"a":{"stream":"JOBS","to":"orders"}}}`), "not allowed on workqueue")
	mustMention(t, s.tryApply(`{"sources":{"a":{"stream":"JOBS","domain":"a.b","to":"orders"}}}`), "domain must be")
	mustMention(t, s.tryApply(`{"sources":{"a":{"stream":"JOBS","domain":"hub","to":"orders"}}}`), `in domain "hub"`)
	mustMention(t, s.tryApply(`{"sources":{"a":{"stream":"NEW","subjects":["shop.a"],"to":"orders"}}}`), "overlap")
	mustMention(t, s.tryApply(`{"sources":{"a":{"stream":"NEW","subjects":["new"],"to":"nobody"}}}`), "unknown_service")
	s.apply(`{"sources":{"a":{"stream":"NEW","subjects":["new"],"to":"orders"}},"dry_run":true}`)
	if _, err := s.streams.Stream(s.ctx, "NEW"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("a refusal or a dry run made a stream: %v", err)
	}
}

func TestNoReplyEntersASource(t *testing.T) {
	s := newSite(t)
	s.apply(webSource)
	s.publish("web.a", "1")
	s.expect("a:1")
	must(t, s.conn.PublishRequest(subjects.Admin(messages.VerbStatus), "web.a", nil))
	s.until(func(*messages.Status) bool { return true })
	s.publish("web.a", "2")
	s.expect("a:2")
}

func TestQuietSourceGoesOn(t *testing.T) {
	s := newSite(t)
	s.apply(webSource)
	asked, err := s.conn.SubscribeSync("$JS.API.CONSUMER.MSG.NEXT.WEB.*")
	must(t, err)
	for range 2 {
		_, err = asked.NextMsg(10 * time.Second)
		must(t, err)
	}
	s.publish("web.a", "1")
	s.expect("a:1")
	s.expectDead()
}
