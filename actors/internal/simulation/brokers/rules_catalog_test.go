package brokers

import (
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

const spreadCatalog = `{"services":{"till":{},"pay":{"brokers":["a","b"]},"mail":{"brokers":["b"]}},
	"topics":{"paid":{"to":["pay","mail"]}}}`

func TestCatalogsThatDisagreeGiveAnErrorThatNamesBoth(t *testing.T) {
	const (
		sale    = `"message_types":{"order":{}},"contracts":{"sale":{"order":"initiator"}},`
		onB     = `"services":{"till":{},"orders":{"brokers":["b"],"contracts":["sale"]}}`
		prelude = "the catalogs of brokers a and b disagree; at b, "
	)
	for _, test := range []struct{ atB, code, reason string }{
		{``, "-8490", `there is no service "orders"`},
		{`"services":{"orders":{}}`, "-8408", `service "orders" does not accept contract "sale"`},
		{`"services":{"orders":{"brokers":["b","c"]}}`, "-8490", `service "orders" lives on ["b" "c"], not on ["b"]`},
		{
			`"message_types":{"order":{}},"contracts":{"sale":{"order":"any"}},` + onB,
			"-8408", `contract "sale" has other terms`,
		},
		{
			`"message_types":{"order":{"validation":"empty"}},"contracts":{"sale":{"order":"initiator"}},` + onB,
			"-8408", "the body is not valid",
		},
		{
			`"message_types":{"order":{"schema":{"type":"array"}}},"contracts":{"sale":{"order":"initiator"}},` + onB,
			"-8408", "the body is not valid",
		},
	} {
		rule(t, `{"services":{"till":{}}}`, func(a, b, _ *site) {
			a.apply("{" + sale + onB + "}")
			b.apply("{" + test.atB + "}")
			a.do("till", beginOrder)
			a.gets("till", test.code+`,"description":"`+prelude)
			a.hasDead(prelude + test.reason)
		})
	}
}

func TestABacklogWaitsUntilANewBrokerHasACatalog(t *testing.T) {
	rule(t, `{}`, func(a, b, _ *site) {
		a.apply(plainCatalog)
		a.do("till", beginOrder)
		a.expect("the problem is", []string{a.route().Problem}, []string{"at broker b: it has no catalog yet"})
		b.apply(plainCatalog)
		a.tick(10)
		b.gets("orders", "1")
	})
}

func TestABacklogOutlastsAChangeOfItsContract(t *testing.T) {
	const catalog = `{"message_types":{"order":{}},"contracts":{"sale":{"order":"initiator"}},
		"services":{"till":{},"orders":{"brokers":["b"],"contracts":["sale"]}}}`
	rule(t, catalog, func(a, b, _ *site) {
		a.queue("till", beginOrder)
		b.apply(`{"message_types":{"bill":{}},"contracts":{"sale":{"order":"initiator","bill":"target"}}}`)
		a.settle()
		b.gets("orders", "order 1")
		b.refuses(b.try("orders", `{"op":"send","handle":"~t1","type":"bill"}`).Error, messages.ContractViolation, "")
	})
}

func TestATargetSaysWhomItAccepts(t *testing.T) {
	const guarded = `{"services":{"bank":{"brokers":["c"]},
		"orders":{"brokers":["b"],"accept":{"brokers":["a"],"services":["till","bank"]}}}}`
	rule(t, `{"services":{"till":{},"other":{},"bank":{},"orders":{"brokers":["b"]}}}`, func(a, b, c *site) {
		b.apply(guarded)
		a.do("till", beginOrder)
		b.gets("orders", "1")
		for _, test := range []struct {
			at           *site
			sender, want string
		}{
			{c, "till", `does not accept broker "c"`},
			{a, "other", `does not accept messages from "other"`},
			{a, "bank", `broker "a" cannot speak for it`},
			{b, "other", `does not accept messages from "other"`},
		} {
			test.at.do(test.sender, beginOrder)
			test.at.gets(test.sender, "-8494")
			test.at.hasDead(test.want)
			admin[struct{}](test.at, messages.VerbDeadDelete, `{"all":true}`)
		}
		_, refusal := b.post("orders", "1")
		b.refuses(refusal, messages.Forbidden, "parley/post")
		b.gets("orders")
	})
}

func TestABrokerCannotSpeakOnTheDialogOfAThird(t *testing.T) {
	rule(t, plainCatalog, func(a, b, c *site) {
		a.do("till", beginOrder)
		c.do("till", beginOrder)
		// Both have the number 1 where they began.
		c.do("till", endOrder)
		b.equal("the sides", []messages.EndpointStatus{b.sides()[0].Status, b.sides()[1].Status}, "[open peer_ended]")
	})
}

func TestASpreadServiceHasEachGroupOnOneBroker(t *testing.T) {
	rule(t, spreadCatalog, func(a, b, c *site) {
		onB := groupsOn("a", "b")[1]
		for _, s := range a.sites {
			s.do("till", `{"op":"post","to":"pay","to_group":"`+onB+`","body":1}`)
		}
		b.gets("pay", "1", "1", "1")
		refusal := a.try("pay", `{"op":"set_state","group":"`+onB+`","value":1}`).Error
		a.refuses(refusal, messages.WrongBroker, "lives on broker b")
		a.equal("the brokers", []any{refusal.Broker, refusal.Brokers}, "[b [a b]]")
		refusal = a.request("pay", messages.Request{Receive: &messages.Receive{Group: onB}}).Error
		a.refuses(refusal, messages.WrongBroker, "")
		c.refuses(c.request("pay", messages.Request{Receive: &messages.Receive{}}).Error, messages.WrongBroker, "")

		a.do("till", `{"op":"post","to":"pay","body":2}`)
		c.do("till", `{"op":"post","to":"pay","body":3},{"op":"post","to":"pay","body":3}`)
		a.gets("pay", "2", "3")
		b.gets("pay", "3")
	})
}

func TestAnIDCountsOnceWhicheverBrokerIsEntered(t *testing.T) {
	for _, to := range []string{"pay", "paid"} {
		for first := range 3 {
			rule(t, spreadCatalog, func(a, b, _ *site) {
				for i := range 3 {
					_, refusal := a.sites[(first+i)%3].post(to, "1", messages.HeaderID+":one")
					a.equal("the refusal", refusal, (*messages.Error)(nil))
					a.settle()
				}
				got := len(a.take("pay")) + len(b.take("pay")) + len(b.take("mail"))
				a.equal("the number of copies", got, len(a.core.Catalog().Receivers(to)))
			})
		}
	}
	rule(t, spreadCatalog, func(a, b, c *site) {
		for i, s := range []*site{a, c} {
			_, _ = s.post("mail", []string{"1", "2"}[i], messages.HeaderID+":one") // Only broker b can refuse it.
			s.settle()
		}
		b.gets("mail", "1")
		c.hasDead("another message")
	})
}

func TestASpreadServiceHasKeysOnlyIfItSaysSo(t *testing.T) {
	rule(t, spreadCatalog, func(a, _, _ *site) {
		const set = `{"op":"state","command":"AddOrUpdate","key":"k","value":1,"ttl":"1h"}`
		a.refuses(a.try("pay", set).Error, messages.BadRequest, "keys: per_broker")
		a.apply(`{"services":{"pay":{"brokers":["a","b"],"keys":"per_broker"}}}`)
		a.do("pay", set)
		_, refusal := tryAdmin[struct{}](a, messages.VerbApply, `{"services":{"pay":{"brokers":["b"]}}}`)
		a.refuses(refusal, messages.Conflict, "keys of it")
	})
}

func TestTheBrokersOfAServiceStayWhileItHoldsAnything(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		const moved = `{"services":{"orders":{"brokers":["b","c"]}}}`
		a.queue("till", `{"op":"post","to":"orders"}`)
		_, refusal := tryAdmin[struct{}](a, messages.VerbApply, moved)
		a.refuses(refusal, messages.Conflict, "wait for broker b")
		a.settle()
		_, refusal = tryAdmin[struct{}](b, messages.VerbApply, moved)
		b.refuses(refusal, messages.Conflict, "groups of it")
		// This moves nothing.
		b.apply(`{"services":{"orders":{}}}`)
		b.gets("orders", "")
		a.apply(moved)
		b.apply(moved)
	})
}

func TestOnlyItsBrokerRunsASchedule(t *testing.T) {
	rule(t, spreadCatalog, func(a, b, _ *site) {
		for _, s := range a.sites {
			s.apply(`{"schedules":{"daily":{"every":"1h","to":"mail","broker":"c","body":1}}}`)
		}
		a.pass(time.Hour)
		b.gets("mail", "1")
	})
}
