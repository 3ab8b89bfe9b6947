package brokers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// The broker c is at fault in these tests. It may reach orders, but not bank.
const guardedCatalog = `{"services":{"till":{},"pricing":{"brokers":["b"]},"orders":{"brokers":["b"]},
	"mail":{"brokers":["a"]},"bank":{"brokers":["b"],"accept":{"brokers":["a"]}}}}`

// postAltered has a post for a service changed on its way, and lets all else pass as it is.
func (s *site) postAltered(service string, alter func(item *events.RouteItem, body *[]byte)) {
	s.tamper = func(packet *events.Packet) {
		if batch := packet.Batch; len(batch.GetItems()) > 0 {
			s.tamper = nil
			alter(batch.Items[0], &batch.Bodies[0])
		}
	}
	s.do("till", `{"op":"post","to":"`+service+`","body":1}`)
}

// asReturned makes a post look like a message that comes back from a service, on a dialog that has this number.
func asReturned(from string, dialog uint64) func(*events.RouteItem, *[]byte) {
	return func(item *events.RouteItem, _ *[]byte) {
		item.Opening = nil
		item.ToInitiator = true
		item.From = from
		item.Returned = &events.RouteRefusal{Code: messages.ErrorPeerGone, Dialog: dialog}
	}
}

func (s *site) redriveAll() {
	admin[struct{}](s, messages.VerbDeadRedrive, `{"all":true}`)
	s.settle()
}

func TestABodyThatLacksItsFormReachesNoReply(t *testing.T) {
	for form, content := range map[events.BodyForm]string{
		events.BodyForm_BODY_JSON: `1,"from":"pricing"`,
		events.BodyForm_BODY_TEXT: "\xff",
		events.BodyForm_BODY_NONE: "1",
	} {
		rule(t, guardedCatalog, func(_, b, c *site) {
			c.postAltered("orders", func(item *events.RouteItem, body *[]byte) {
				item.Message.Form = form
				*body = []byte(content)
			})
			b.gets("orders")
			c.equal("its bytes", c.hasDead("does not have the form")[0].Binary, []byte(content))
		})
	}
}

func TestAnIDCountsOnlyForTheServiceThatItCameFor(t *testing.T) {
	rule(t, guardedCatalog, func(a, b, c *site) {
		c.postAltered("orders", func(item *events.RouteItem, _ *[]byte) {
			item.From = messages.FromPost
			item.Opening.Id = broker.PrivateID("bank", "one")
		})
		_, refusal := a.post("bank", "2", messages.HeaderID+":one")
		a.equal("the refusal", refusal, (*messages.Error)(nil))
		a.settle()
		b.gets("bank", "2")
	})
}

func TestARedriveDeliversNothingThatABrokerHadNoRightToBring(t *testing.T) {
	for name, plant := range map[string]func(b, c *site){
		"as if it came back": func(_, c *site) { c.postAltered("pricing", asReturned("bank", 0)) },
		"on its way back when the link breaks": func(b, c *site) {
			c.tamper = func(packet *events.Packet) {
				if len(packet.Batch.GetItems()) > 0 {
					c.away = c
				}
			}
			c.do("till", `{"op":"post","to":"bank","body":1}`)
			admin[struct{}](b, messages.VerbSkip, `{"route":"c","all":true}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			rule(t, guardedCatalog, func(_, b, c *site) {
				plant(b, c)
				b.redriveAll()
				b.gets("bank")
				b.hasDead(`parley/route 1 it is for service "bank", but broker c had no right`)
				admin[struct{}](b, messages.VerbDeadRedrive, `{"all":true,"to":"bank"}`)
				b.gets("bank", "1")
			})
		})
	}
}

func TestAMessageThatComesBackIsNeverRedrivenOnALocalDialog(t *testing.T) {
	rule(t, guardedCatalog, func(a, b, _ *site) {
		b.do("pricing", `{"op":"begin","to":"bank"},{"op":"send","body":7},{"op":"post","to":"mail","body":8}`)
		a.postAltered("pricing", asReturned("mail", 1))
		b.redriveAll()
		b.gets("bank", "7")
		a.gets("mail", "8", "1")
	})
}

func TestAMessageOnTheDialogOfAThirdHarmsNoOtherRoute(t *testing.T) {
	rule(t, guardedCatalog, func(a, b, c *site) {
		a.away = a
		b.do("pricing", `{"op":"begin","to":"mail"},{"op":"send","body":7}`)
		c.postAltered("pricing", func(item *events.RouteItem, _ *[]byte) {
			item.Opening = nil
			item.OneWay = false
			item.ToInitiator = true
			item.Dialog = 1
		})
		b.check()
		a.away = nil
		a.tick(5)
		a.gets("mail", "7")
		b.equal("the depth", b.route().Depth, 0)
	})
}

func TestACallIsPointedOnlyToWhatCanBeABroker(t *testing.T) {
	rule(t, guardedCatalog, func(a, b, _ *site) {
		b.call("mail", "1")
		b.settle()
		a.tamper = func(packet *events.Packet) {
			if len(packet.Batch.GetItems()) > 0 {
				const fault = `{"code":%d,"description":"the call with this id was made at broker b.post.bank"}`
				packet.Batch.Bodies[0] = fmt.Appendf(nil, fault, messages.ErrorRepeated)
			}
		}
		a.do("mail", `{"op":"end","handle":"~t1"}`)
		b.refuses(b.answers[0].Refusal, messages.Conflict, "no longer has its answer")
	})
}

func TestALongErrorIsCutForASmallerNATS(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		b.config.Limits.PayloadBytes = 64 << 10
		b.restart()
		a.do("till", beginOrder)
		b.gets("orders", "1")
		a.do("till", `{"op":"end","handle":"h","error":{"code":7,"description":"`+strings.Repeat("x", 63<<10)+`"}}`)
		b.gets("orders", `{"code":7,"description":"xxx`)
	})
}

func TestTheLongestListOfBrokersLeavesRoomInTheSmallestPacket(t *testing.T) {
	names := []string{`"b"`}
	for i := 1; i < messages.MaxBrokers; i++ {
		names = append(names, fmt.Sprintf(`"z%063d"`, i))
	}
	service := strings.Repeat("s", messages.MaxNameBytes)
	rule(t, `{"services":{"`+service+`":{}}}`, func(a, b, _ *site) {
		b.config.Limits.PayloadBytes = 2 << 10
		b.restart()
		a.apply(`{"services":{"` + service + `":{"brokers":[` + strings.Join(names, ",") + `]}}}`)
		group := groupsOn(a.core.Catalog().Brokers(service)...)[0]
		post := `{"op":"post","to":"` + service + `","to_group":"` + group + `","body_text":"%s"}`
		sender := strings.Repeat("t", messages.MaxNameBytes)
		a.do(sender, fmt.Sprintf(post+","+post, strings.Repeat("x", 4<<10), "small"))
		a.hasDead("does not fit the max_payload")
		a.equal("the route", a.route(), messages.RouteStatus{Broker: "b", Service: service, Sent: 2})
	})
}

func TestTheLargestMessagesCrossInNumber(t *testing.T) {
	rule(t, plainCatalog, func(a, b, _ *site) {
		const count = 6
		limits := a.config.Limits
		a.away = b
		large := `"body_text":"` + strings.Repeat("x", limits.BodyBytes()) + `",` +
			`"headers":{"h":"` + strings.Repeat("x", messages.MaxHeaderBytes-16) + `"}`
		handles := make([]string, count)
		for i := range handles {
			handles[i] = `"` + a.queue("till", `{"op":"begin","to":"orders"}`)[0].Handle + `"`
		}
		a.queue("till", `{"op":"send","handles":[`+strings.Join(handles, ",")+`],`+large+`}`)
		a.away = nil
		a.tick(5)
		b.equal("what has arrived", b.status().Messages, count)
	})
}
