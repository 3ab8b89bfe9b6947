package brokers

import (
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func TestADialogHasOneIDAndLeavesNothing(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		b.do("till", `{"op":"post","to":"till"}`)
		a.equal("the dialog", a.do("till", beginOrder)[0].Dialog, "~d1@a")
		b.equal("the dialog", b.gets("orders", "1")[0].Dialog, "~d1@a")
		listed := admin[messages.Dialogs](b, messages.VerbDialogs, `{"dialog":"~d1@a"}`).Endpoints
		b.equal("the side", listed[0].Handle+listed[0].PeerBroker, "~t2a")
		b.do("orders", `{"op":"send","handle":"~t2","body":2},{"op":"end","handle":"~t2"}`)
		a.gets("till", "2", "parley/end")
		a.do("till", endOrder)
		a.equal("the route", a.route(), messages.RouteStatus{Broker: "b", Service: "orders", Sent: 1})
		a.equal("what is left", len(a.sides())+len(b.sides()), 1)
	})
}

func TestAnEntryNamesTheEntryThatCausedIt(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		first := a.try("till", `{"op":"post","to":"orders"},{"op":"post","to":"orders"}`).Position
		second := a.try("till", beginOrder).Position
		a.settle()
		var causes []*events.Cause
		for _, entry := range b.decode(b.journal) {
			if entry.Cause.Position != 0 {
				causes = append(causes, entry.Cause)
			}
		}
		b.equal("the causes", causes, []*events.Cause{
			{Name: "till", Verb: "route", Broker: "a", Position: first},
			{Name: "till", Verb: "route", Broker: "a", Position: second},
		})
	})
}

func TestADialogThatSentNothingJustGoes(t *testing.T) {
	rule(t, plainCatalog, func(a, _, _ *site) {
		a.do("till", `{"op":"begin","to":"orders"},{"op":"end"}`)
		a.equal("the number of routes", len(a.status().Routes), 0)
	})
}

func TestEachWayToEndReachesTheOtherBroker(t *testing.T) {
	for want, end := range map[string]func(b *site){
		`"code":7`: func(b *site) {
			b.do("orders", `{"op":"end","handle":"~t1","error":{"code":7,"description":"no"}}`)
		},
		"-8470": func(b *site) { admin[struct{}](b, messages.VerbDrop, `{"kind":"service","name":"orders"}`) },
		"-9900": func(b *site) { admin[struct{}](b, messages.VerbRemove, `{"service":"orders","all":true}`) },
		"parley/end": func(b *site) {
			admin[struct{}](b, messages.VerbEnd, `{"service":"orders","dialog":"~d1@a"}`)
		},
		"-9617": func(b *site) {
			tx := b.request("orders", messages.Request{Receive: &messages.Receive{}}).Deliveries[0].Tx
			b.request("orders", messages.Request{Rollback: &messages.Rollback{Tx: tx, GiveUp: true}})
		},
	} {
		rule(t, `{"services":{"till":{},"orders":{"brokers":["b"],"on_poison":"fail"}}}`, func(a, b, _ *site) {
			a.do("till", beginOrder)
			end(b)
			a.settle()
			a.gets("till", want)
			b.hasDead("orders 1")
		})
	}
}

func TestAMessageThatCrossesAnEndComesBack(t *testing.T) {
	for end, want := range map[string]string{`"cleanup":false`: "parley/end", `"cleanup":true`: "-8462"} {
		rule(t, plainCatalog, func(a, b, _ *site) {
			a.do("till", beginOrder)
			b.gets("orders", "1")
			b.queue("orders", `{"op":"end","handle":"~t1",`+end+`}`)
			a.do("till", `{"op":"send","handle":"h","body":2},{"op":"send","handle":"h","body":3,"best_effort":true}`)
			a.gets("till", want)
			a.equal("its dialog", a.hasDead("undelivered orders 2")[0].Dialog, "~d1@a")
			b.hasDead()
		})
	}
}

func TestALifetimeRunsOutOnBothSidesOfACutLink(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		const begin = `{"op":"begin","to":"orders","lifetime":"1m"},{"op":"send","body":1}`
		a.do("till", begin)
		b.gets("orders", "1")
		a.away = b
		a.do("till", begin)
		a.pass(time.Minute)
		a.gets("till", "-8489", "-8489")
		b.gets("orders", "-8489")
		a.away = nil
		a.tick(15)
		// The second never began there.
		b.gets("orders")
		a.hasDead("lifetime has run out")
		a.pass(time.Duration(messages.Linger))
		a.equal("what is left", len(a.sides())+len(b.sides()), 0)
	})
}

func TestDeadlinesCrossOnAClockNearTheEndOfStoredTime(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		a.now = a.now.AddDate(170, 0, 0)
		a.do("till", `{"op":"begin","to":"orders"},{"op":"send","body":1},
			{"op":"post","to":"orders","delay":"1h","body":3},
			{"op":"begin","to":"orders","lifetime":"36500d"},{"op":"send","body":2}`)
		b.gets("orders", "1", "2")
		a.pass(time.Hour)
		b.gets("orders", "3")
		a.gets("till")
	})
}

func TestADeadLetterIsRedrivenAcrossWithItsID(t *testing.T) {
	rule(t, `{"services":{"orders":{"brokers":["b"]}}}`, func(a, b, _ *site) {
		// Broker b has never heard of this service, which is the target of no contract in common.
		a.apply(`{"contracts":{"other":{"default":"any"}},"services":{"till":{"contracts":["other"]}}}`)
		a.do("till", `{"op":"begin","to":"orders","handle":"h","group":"sale"},{"op":"send","body":1}`)
		b.gets("orders", "1")
		a.queue("till", endOrder)
		b.do("orders", `{"op":"send","handle":"~t1","body":2}`)
		letter := b.hasDead("undelivered till 2")[0]
		admin[struct{}](b, messages.VerbDeadRedrive, `{"all":true}`)
		b.settle()
		a.equal("its group", a.sides()[0].Group, "sale")
		again := a.gets("till", "2")[0]
		a.equal("the message", again.ID+again.Dialog, letter.Message+"~d1@a")
		b.hasDead()
	})
}

func TestADelayedPostWaitsAtItsTargetAndKeepsItsID(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		b.do("till", `{"op":"post","to":"till"},{"op":"post","to":"till"}`)
		a.do("till", `{"op":"post","to":"orders","delay":"1h","body":1}`)
		b.gets("orders")
		a.away = a
		a.pass(time.Hour)
		b.equal("its id", b.gets("orders", "1")[0].ID, "0000000000000001-1")
	})
}

func TestACallIsAnsweredFromAnotherBroker(t *testing.T) {
	rule(t, plainCatalog, func(a, b, c *site) {
		const id = messages.HeaderID + ":one"
		a.call("orders", "1", id)
		a.settle()
		b.gets("orders", "1")
		b.do("orders", `{"op":"send","handle":"~t1","body":2},{"op":"end","handle":"~t1"}`)
		for _, s := range a.sites {
			s.call("orders", "1", id)
		}
		a.settle()
		b.gets("orders")
		a.equal("the answers", string(a.payload(a.answers[0]))+string(a.payload(a.answers[1])), "22")
		for _, s := range []*site{b, c} {
			s.refuses(s.answers[0].Refusal, messages.WrongBroker, "made at broker a")
			s.equal("the broker to ask", s.answers[0].Refusal.Broker, "a")
			s.hasDead()
		}
	})
}

func TestAMessageTooLargeForTheOtherNATSFailsOnlyItsDialog(t *testing.T) {
	// The first fits a packet but no reply, and the second not even a packet.
	for _, size := range []int{20 << 10, 80 << 10} {
		rule(t, plainCatalog, func(a, b, _ *site) {
			b.config.Limits.PayloadBytes = 64 << 10
			b.restart()
			large := `"body_text":"` + strings.Repeat("x", size) + `"`
			a.do("till", beginOrder)
			b.gets("orders", "1")
			a.do("till", `{"op":"send","handle":"h",`+large+`},{"op":"send","handle":"h","body":3},`+
				`{"op":"post","to":"orders",`+large+`},{"op":"post","to":"orders","body":4}`)
			a.gets("till", "-9902")
			b.equal("what arrives", len(b.take("orders")), 2)
			a.equal("the number of dead letters", len(a.deadLetters()), 3)
			a.equal("the depth", a.route().Depth, 0)
		})
	}
}
