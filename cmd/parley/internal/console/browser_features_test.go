package console_test

import (
	"fmt"
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const featureCatalog = `{
	"services": {
		"orders": {"max_attempts":1, "indexes":{"plan":"/plan"}},
		"mail": {"limits":[{"concurrent":1}]}
	},
	"topics": {"placed": {"to":["mail","shop"]}},
	"schedules": {"digest": {"cron":"0 6 1 1 *", "zone":"Europe/Helsinki", "to":"mail"}}
}`

func featureRig(t *testing.T) *rig {
	r := emptyRig(t)
	r.apply(featureCatalog)
	return r
}

func TestGroupsAreFoundByTheirState(t *testing.T) {
	t.Parallel()
	b := browse(featureRig(t))
	set := `{"op":"set_state","group":%q,"value":{"plan":%q}}`
	b.commit("orders", fmt.Sprintf(set+","+set, "ann", "gold", "bob", "free"))
	before := b.position()
	b.commit("orders", fmt.Sprintf(set, "bob", "gold"))
	b.open("states")
	b.click(`td a[href$='service=orders']`)
	b.submit(`[name="where.plan"]`, "free")
	b.sees("No group matches")
	b.submit(`[name="where.plan"]`, "gold")
	b.lists("Groups and their states", "ann", "bob")
	b.submit("[name=moment]", fmt.Sprint(before))
	b.lists("Groups and their states", "ann")
}

func TestAScheduleIsPausedFiredAndResumed(t *testing.T) {
	t.Parallel()
	b := browse(featureRig(t))
	b.open("schedules")
	b.sees("0 6 1 1 *", "Europe/Helsinki", "-01-01 04:00:00 UTC")
	b.confirm("[data-command=pause-schedule]")
	b.until(`$('td .badge')?.textContent === 'paused'`)
	b.confirm("[data-command=fire-schedule]")
	b.toast("good", "Fired the schedule digest")
	if from := b.turn("mail", "").From; from != messages.FromSchedule {
		t.Errorf("the message is from %s", from)
	}
	b.confirm("[data-command=resume-schedule]")
	b.sees("-01-01 04:00:00 UTC")
	b.click("td a")
	b.until(`$('.entries')?.textContent.includes('digest') && $('.entries').textContent.includes('mail')`)
}

func TestTopicsAndLimitsShowWhatWaits(t *testing.T) {
	t.Parallel()
	b := browse(featureRig(t))
	b.commit("orders", repeat(3, `{"op":"post","to":"placed","to_group":"g%d"}`))
	must(client.New(b.conn, "mail").Receive(t.Context(), messages.Receive{LockFor: messages.MaxLock}))
	b.open("topics")
	b.lists("placed", "mail", "shop")
	b.until(`$$('td[data-label=Depth]').map((cell) => cell.textContent).join() === '3,3'`)
	b.visit("limits")
	b.lists("Held back", "g1", "g2")
	b.sees("Limited to 1 at once")
}
