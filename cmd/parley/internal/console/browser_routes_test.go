package console_test

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const routedCatalog = `{
	"services": {
		"shop": {"brokers":["main"]},
		"payments": {"brokers":["eu"], "max_attempts":1, "limits":[{"concurrent":1}]},
		"accounts": {"brokers":["eu","main"]}
	},
	"topics": {"paid": {"to":["payments"]}},
	"schedules": {"settle": {"every":"24h", "to":"payments", "broker":"eu"}}
}`

// stuckRoute has a dialog of the group cart, whose first message waits for the broker eu.
func stuckRoute(t *testing.T) browser {
	b := browse(rigOn(t, startBroker(t, actors.Config{})))
	b.apply(routedCatalog)
	b.commit("shop", `{"op":"begin","to":"payments","group":"cart","to_group":"bill"},{"op":"send"}`)
	return b
}

// startEU starts that broker, on the NATS of the rig's.
func (r *rig) startEU() {
	conn := must(nats.Connect(r.broker.URL()))
	r.Cleanup(conn.Close)
	startBroker(r.T, actors.Config{Broker: "eu", NATS: conn})
	var catalog messages.Apply
	r.check(messages.Decode([]byte(routedCatalog), &catalog))
	must(r.admin.At("eu").Apply(r.Context(), catalog))
}

func (b browser) route(state, waiting, sent string) {
	b.Helper()
	b.until(`$('td .badge')?.textContent === '` + state + `' && $('[data-label=Waiting]').textContent === '` + waiting +
		`' && $('[data-label=Sent]').textContent === '` + sent + `'`)
}

func TestAStuckRouteIsShownAndGivenUp(t *testing.T) {
	t.Parallel()
	b := stuckRoute(t)
	b.open("")
	b.lists("Routes that are held up", "eu")
	b.visit("group?service=shop&group=cart")
	b.click(`.findings a[href='#/routes']`)
	b.route("waiting", "1", "0")
	b.sees("broker eu does not answer")
	b.fits("routes")
	b.asks("[data-command=give-up]", "All that waits for it, 1 so far")
	b.agree()
	b.toast("good", "Gave up on eu, and on the 1 that waited")
	b.visit("dead")
	b.sees("has given up its route to broker eu")
}

func TestABrokerThatCameBackMeanwhileIsNotGivenUp(t *testing.T) {
	t.Parallel()
	b := stuckRoute(t)
	b.open("routes")
	b.asks("[data-command=give-up]", "Give up on the broker eu?")
	b.startEU()
	b.route("active", "0", "1")
	b.agree()
	b.toast("warn", "nothing was given up")
	b.visit("dialog?dialog=d1")
	b.sees("still open", "This is the part on main. It leads to eu")
	b.lacks("error")
}

func TestAGroupOnAnotherBrokerHasNoButtonsHere(t *testing.T) {
	t.Parallel()
	b := stuckRoute(t)
	b.startEU()
	payments := client.New(b.conn, "payments", client.WithBroker("eu"))
	var deliveries []messages.Delivery
	for len(deliveries) == 0 {
		deliveries = must(payments.Receive(t.Context(), messages.Receive{Wait: messages.MaxWait}))
	}
	b.check(payments.Rollback(t.Context(), messages.Rollback{Tx: deliveries[0].Tx, Reason: "no funds"}))
	b.open("group?service=shop&group=cart")
	b.sees("At broker eu, payments bill is parked", "See the console of eu")
	b.until(`!$('main .action') && !$('.findings a[href*=payments]')`)

	b.commit("shop", `{"op":"post","to":"payments"}`)
	b.visit("dialog?dialog=d2")
	b.until(`$('.heading .badge').textContent === 'no side here'`)
}

func TestWhatLivesOnAnotherBrokerIsNotSaidToBeWell(t *testing.T) {
	t.Parallel()
	b := stuckRoute(t)
	b.open("")
	b.until(`$$('[data-key=Queues] [data-label=State]').map((cell) => cell.textContent).join()
		=== 'activespread over 2 brokers,lives on eu,active'`)
	for _, view := range []string{"topics", "limits"} {
		b.visit(view)
		b.sees("lives on eu")
		b.until(`$$('td.number').every((cell) => cell.textContent === '') && !$('main .badge')`)
	}
	b.visit("schedules")
	b.sees("runs on eu")
	b.until(`!$('main .action') && !$('main').textContent.includes('never')`)
}
