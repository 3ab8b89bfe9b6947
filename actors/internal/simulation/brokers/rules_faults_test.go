package brokers

import (
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/courier"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func repeated(op string, count int) string { return strings.Repeat(op+",", count-1) + op }

func TestStatusTellsWhyARouteWaits(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		a.away = b
		a.do("till", beginOrder)
		a.pass(time.Minute)
		a.tick(5)
		a.equal("the depth", a.route().Depth, 1)
		a.equal("the age", a.route().OldestWait, messages.Duration(time.Minute))
		a.expect("the problem is", []string{a.route().Problem}, []string{"broker b does not answer"})
		a.away = nil
		a.tick(5)
		a.equal("the route", a.route(), messages.RouteStatus{Broker: "b", Service: "orders", Sent: 1})
		b.equal("the route", b.route(), messages.RouteStatus{Broker: "a", Service: "orders", Received: 1})
	})
}

func TestAMaxDepthHoldsBackOnlyWhatIsNewForItsService(t *testing.T) {
	const catalog = `{"services":{"till":{},"mail":{"brokers":["b"]},"orders":{"brokers":["b"],"max_depth":1}}}`
	rule(t, catalog, func(a, b, _ *site) {
		a.do("till", beginOrder)
		a.do("till", `{"op":"begin","to":"orders","handle":"later"},{"op":"send","body":3}`)
		a.do("till", `{"op":"send","handle":"later","body":4},{"op":"send","handle":"h","body":2}`)
		a.do("till", `{"op":"post","to":"mail"}`)
		b.gets("mail", "")
		b.equal("what waits", b.sides()[0].Waiting, 2)
		a.expect("the problem is", []string{a.route().Problem}, []string{`at broker b: service "orders" has reached`})
		// No tick is needed.
		b.gets("orders", "1", "2", "3", "4")
	})
}

func TestAnswersAndEndsPassAFullDisk(t *testing.T) {
	rule(t, plainCatalog, func(a, b, c *site) {
		a.do("till", beginOrder)
		b.gets("orders", "1")
		b.pressure = broker.Short
		c.do("till", `{"op":"post","to":"orders","body":3}`)
		a.do("till", `{"op":"send","handle":"h","body":2}`)
		b.gets("orders", "2")
		c.expect("the problem is", []string{c.route().Problem}, []string{"disk is nearly full"})
		b.pressure = broker.Exhausted
		a.do("till", endOrder)
		b.gets("orders", "parley/end")
		b.pressure = broker.NoPressure
		a.tick(10)
		b.gets("orders", "3")
	})
}

func TestTwoBrokersThatAreFullOfItemsForEachOtherDrain(t *testing.T) {
	const catalog = `{"services":{"mail":{"brokers":["a"]},"orders":{"brokers":["b"]}}}`
	for _, pressure := range []broker.Pressure{broker.Short, broker.Exhausted} {
		rule(t, catalog, func(a, b, _ *site) {
			a.queue("till", repeated(`{"op":"post","to":"orders"}`, 5))
			b.queue("till", repeated(`{"op":"post","to":"mail"}`, 5))
			taken := 0
			for range 12 {
				for _, s := range []*site{a, b} {
					s.pressure = broker.NoPressure
					if s.route().Depth > 0 {
						s.pressure = pressure
					}
				}
				a.tick(10)
				taken += len(a.take("mail")) + len(b.take("orders"))
			}
			a.equal("what has arrived", taken, 10)
		})
	}
}

func TestABacklogGoesInBatchesOfWhichSeveralAreInFlight(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		a.config.CacheBytes, b.config.CacheBytes = 0, 0
		a.restart()
		b.restart()
		const count = 8000
		a.queue("till", beginOrder+","+repeated(`{"op":"send","body":"`+strings.Repeat("x", 200)+`"}`, count-1))
		batches := 0
		inFlight := uint64(0)
		a.tamper = func(packet *events.Packet) {
			if items := packet.Batch.GetItems(); len(items) > 0 {
				batches++
				inFlight = max(inFlight, items[len(items)-1].Number-packet.Batch.Acknowledged)
			}
		}
		a.settle()
		b.equal("what waits", b.sides()[0].Waiting, count)
		if batches > 30 || inFlight < 2*messages.MaxRouteBatch {
			a.failf("it took %d batches, with at most %d items in flight", batches, inFlight)
		}
	})
}

func TestALossOfHistoryFailsTheDialogsThatCrossedIt(t *testing.T) {
	for name, lose := range map[string]func(b *site, backup int){
		"a restore":                      func(b *site, backup int) { b.restore(backup) },
		"a restore from before the link": func(b *site, _ int) { b.restore(1) },
		"a new installation": func(b *site, _ int) {
			b.cut(0)
			b.restart()
			b.apply(plainCatalog)
		},
		"a route that is given up": func(b *site, _ int) {
			admin[struct{}](b, messages.VerbSkip, `{"route":"a","all":true}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			rule(t, plainCatalog, func(a, b, _ *site) {
				a.do("till", beginOrder)
				b.gets("orders", "1")
				backup := len(b.journal)
				a.do("till", `{"op":"begin","to":"orders"},{"op":"send","body":2}`)
				b.gets("orders", "2")
				lose(b, backup)
				a.tick(courier.GreetingTicks)
				a.gets("till", "-9901", "-9901")
				for _, side := range b.sides() {
					b.equal("a side", side.Status, messages.EndpointError)
				}
				b.take("orders")
				a.do("till", `{"op":"begin","to":"orders"},{"op":"send","body":3}`)
				b.gets("orders", "3")
			})
		})
	}
}

func TestWhatWaitsForABrokenLinkBecomesDeadLettersInSteps(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		const count = messages.SweepStep + 10
		a.config.CacheBytes = 0
		a.restart()
		a.away = b
		a.do("till", repeated(`{"op":"begin","to":"orders"},{"op":"send","body":1}`, count))
		a.restore(len(a.journal))
		// The next leader goes on where this one stops.
		a.run(func() {})
		a.flush()
		a.restart()
		reply := a.try("till", `{"op":"send","handle":"~i266","body":2}`)
		a.equal("whether a send is delivered", *reply.Results[0].Delivered, false)
		a.settle()
		a.equal("the number of errors", a.status().Messages, count)
		a.equal("the number of dead letters", a.status().DeadLetters, count+1)
		a.away = nil
		admin[struct{}](a, messages.VerbDeadRedrive, `{"all":true}`)
		a.settle()
		b.equal("what has arrived", b.status().Messages, count+1)
	})
}

// A disk that lies about fsync loses the end of a journal, and leaves no sign of it.
func TestALossThatNobodyHasDeclaredIsNoticed(t *testing.T) {
	const post = `{"op":"post","to":"orders","body":1}`
	for name, loser := range map[string]int{"by the sender": 0, "by the receiver": 1} {
		for _, later := range []int{1, 3} {
			t.Run(name, func(t *testing.T) {
				rule(t, plainCatalog, func(a, b, _ *site) {
					a.do("till", beginOrder)
					s := a.sites[loser]
					kept := len(s.journal)
					a.do("till", repeated(post, 2))
					s.cut(kept)
					s.restart()
					a.do("till", repeated(post, later))
					a.gets("till", "-9901")
					a.equal("the number of dead letters", len(a.deadLetters()), later)
					b.equal("the side", b.sides()[0].Status, messages.EndpointError)
				})
			})
		}
	}
}

func TestADiskThatWasPutBackIsNoticedThoughNothingMoreIsSent(t *testing.T) {
	for name, loser := range map[string]int{"the sender's": 0, "the receiver's": 1} {
		t.Run(name, func(t *testing.T) {
			rule(t, plainCatalog, func(a, b, _ *site) {
				a.do("till", beginOrder)
				b.gets("orders", "1")
				b.do("orders", `{"op":"send","handle":"~t1","body":2}`)
				a.gets("till", "2")
				s := a.sites[loser]
				kept := len(s.journal)
				a.do("till", `{"op":"send","handle":"h","body":3}`)
				s.cut(kept)
				s.restart()
				const routes = 3
				a.tick(routes * courier.GreetingTicks)
				a.gets("till", "-9901")
				b.equal("the side", b.sides()[0].Status, messages.EndpointError)
			})
		})
	}
}

func TestABrokerWithoutACourierNeitherSendsNorTakes(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		a.do("till", beginOrder)
		b.core = b.rebuild()
		b.core.RecordTo(b.record)
		b.core.Lead(9)
		b.queue("orders", `{"op":"send","handle":"~t1","body":2}`)
		a.do("till", endOrder)
		a.tick(courier.GreetingTicks)
		a.equal("what waits", []int{a.route().Depth, b.route().Depth}, []int{1, 1})
	})
}

// A broker may refuse a packet, or break the link, but must neither panic nor spoil its rows.
func FuzzABatch(f *testing.F) {
	const corpus = 12
	added := 0
	_, _ = simulate(3, func(packet *events.Packet) { // TestSeeds tells of failures.
		if len(packet.Batch.GetItems()) > 2 && added < corpus {
			added++
			data, _ := packet.MarshalVT()
			f.Add(data)
		}
	})
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzzed, err := courier.Decode(data)
		if err != nil || fuzzed.Batch == nil {
			return
		}
		err = attempt(func() {
			n := newNetwork()
			a, b := n.addSite("a", 0), n.addSite("b", 0)
			a.apply(sharedCatalog)
			b.apply(sharedCatalog)
			b.do("till", beginOrder)
			n.tamper = func(packet *events.Packet) {
				if len(packet.Batch.GetItems()) > 0 {
					fuzzed.Batch.Acknowledged = 0
					packet.Batch = fuzzed.Batch
					n.tamper = nil
				}
			}
			b.do("till", endOrder)
			for _, service := range servicesOf["a"] {
				a.take(service)
			}
			a.deadLetters()
			a.must(a.core.CheckInvariants())
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
