package console_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func TestParkedGroupsAreMendedByReason(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.apply(`{"services":{"mail":{"max_attempts":1}}}`)
	b.fail("orders", "a", 3, "timeout\n  at line 7")
	b.fail("mail", "b", 2, "timeout")
	b.fail("orders", "c", 4, "timeout at the bank")
	b.open("groups")
	b.until(`$$('[data-key="By reason"] tr[data-key]').map((row) => row.cells[0].textContent + row.cells[1].textContent)
		.join() === 'timeout5,timeout at the bank4'`)
	b.submit("[name=prefix]", "b1")
	b.lists("Groups", "b1")
	b.visit("groups?reason=bank")
	b.lists("By reason", "timeout at the bank")

	b.visit("groups")
	b.asks(`[data-key=":timeout"] [data-command=resume-all]`, "Resume 5 parked groups?")
	b.agree()
	b.lists("By reason", "timeout at the bank")
	b.asks(`[data-key=":timeout at the bank"] [data-command=skip-all]`, "Skip the first message of 4 parked groups?")
	b.agree()
	b.sees("No group is parked or retrying")
	if status := b.status(); status.DeadLetters != 4 || status.Ready != 3 {
		t.Errorf("orders is %+v", status)
	}
}

var stuck = flag.Int("stuck", 1200, "how many groups to park and mend at once; by default more than one batch")

func TestManyGroupsAreMendedAtOnce(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	const each = 200
	for part := range *stuck / each {
		b.fail("orders", fmt.Sprint(part, "-"), each, "no stock")
	}
	parked := b.status().Parked
	timed := func(what string, do func()) {
		start := time.Now()
		do()
		t.Log(what, parked, "took", time.Since(start))
	}
	timed("counting", func() {
		b.open("groups")
		b.until(fmt.Sprintf(`$('td[data-label=Parked]').textContent.replace(/,/g, '') === '%d'`, parked))
	})
	timed("skipping", func() {
		b.confirm("[data-key=Groups] [data-command=skip-all]")
		b.toast("good", "Skipped")
	})
	b.visit("dead")
	timed("redriving", func() {
		b.confirm("[data-command=redrive-all]")
		b.toast("good", "Redrove")
	})
	if status := b.status(); status.Ready != parked || status.Parked+status.DeadLetters > 0 {
		t.Errorf("orders is %+v", status)
	}
}

func TestUnlockSparesAWorkerThatCameMeanwhile(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.order(t.Context(), "g")
	hold := func(instance string) {
		worker := client.New(b.conn, "orders", client.WithInstance(instance))
		must(worker.Receive(t.Context(), messages.Receive{LockFor: messages.MaxLock}))
	}
	hold("hung")
	b.open("group?service=orders&group=g")
	b.asks("[data-command=unlock]", "hung can no longer commit")
	must(b.admin.Unlock(t.Context(), messages.Unlock{GroupFilter: messages.GroupFilter{Service: "orders", Group: "g"}}))
	hold("healthy")
	b.agree()
	b.toast("warn", "has let it go")
	b.asks("[data-command=unlock]", "healthy can no longer commit")
	b.agree()
	b.toast("good", "Unlocked 1 group")
}

func TestTheGroupThatPausedItsQueueCanBeSkipped(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.apply(`{"services":{"orders":{"max_attempts":1,"on_poison":"pause"}}}`)
	b.commit("shop", `{"op":"post","to":"orders","to_group":"bystander"}`)
	b.fail("orders", "culprit", 1, "cannot parse")
	b.open("")
	b.lists("Needs attention", "culprit0")
	b.sees("paused its queue", "cannot parse")
	b.click(`a[href^='#/group?']`)
	b.sees("has paused its queue")
	b.confirm("[data-command=skip]")
	b.toast("good", "Skipped")
	b.visit("groups?service=orders")
	b.confirm("[data-key=resume-queue]")
	b.toast("good", "Resumed the queue of orders")
	if status := b.status(); status.Paused || status.DeadLetters != 1 || status.Depth != 1 {
		t.Errorf("orders is %+v", status)
	}
}

func TestDeadLettersAreDeletedRedirectedAndMended(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.apply(`{"services":{"refunds":{}}}`)
	b.kill("g", 3, "no stock")
	ids := map[string]uint64{}
	for _, letter := range must(b.admin.DeadLetters(t.Context(), messages.DeadQuery{})).DeadLetters {
		ids[letter.Group] = letter.ID
	}
	b.open(fmt.Sprint("letter?id=", ids["g0"]))
	b.confirm("[data-command=delete]")
	b.until(`$('dd .badge')?.textContent === 'deleted'`)

	b.visit(fmt.Sprint("letter?id=", ids["g1"]))
	b.click("[data-command=redirect]")
	b.submit("dialog [name=to]", "refnds")
	b.until(`$('dialog[open] .bad')?.textContent.includes('refnds')`)
	b.submit("dialog [name=to]", "refunds")
	b.toast("good", "Redirected 1 dead letter")
	if got := string(b.turn("refunds", "").JSON); got != `{"n":1}` {
		t.Errorf("refunds got %s", got)
	}

	b.visit(fmt.Sprint("letter?id=", ids["g2"]))
	b.click("[data-command=mend]")
	b.until(`$('dialog[open] textarea')?.value.includes('"n": 2')`)
	b.fill("dialog textarea", `{"n":`)
	b.agree()
	b.until(`$('dialog[open] .bad')`)
	b.fill("dialog textarea", `{"n":`+bigNumber+`}`)
	b.agree()
	b.toast("good", "Mended 1 dead letter")
	if got := string(b.turn("orders", "").JSON); got != `{"n":`+bigNumber+`}` || b.status().DeadLetters != 0 {
		t.Errorf("orders got %s, and is %+v", got, b.status())
	}
}

func TestMendingTextKeepsItsLineEnds(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.commit("shop", `{"op":"post","to":"orders","to_group":"g","body_text":"a,b\r\n1,2\r\n"}`)
	must(b.admin.Skip(t.Context(), messages.Skip{GroupFilter: messages.GroupFilter{Service: "orders", Group: "g"}}))
	b.open("letter?id=1")
	b.confirm("[data-command=mend]")
	b.toast("good", "Mended")
	if got := *b.turn("orders", "").Text; got != "a,b\r\n1,2\r\n" {
		t.Errorf("orders got %q", got)
	}
}

func TestPauseKeepsTheEntryThatIsBeingRead(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.open("log")
	b.bar("Live")
	// With requests held, the page cannot have seen these before the pause.
	release := b.hold(&b.traffic.hang)
	for range 60 {
		b.order(t.Context(), "busy")
	}
	b.click(".timeline > button")
	release()
	b.bar("Paused")
	b.refreshed("outline")
	b.refreshed("outline")
	if text := b.text(); strings.Contains(text, "busy") || !strings.Contains(text, "catalog") {
		t.Errorf("the paused page has %s", text)
	}
	b.click(".timeline > button")
	b.sees("orders busy")
}

func TestAKeysHistoryTellsWhatChangedAndWhy(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	value := `"` + strings.Repeat("long ", 200) + `end"`
	set := `{"op":"state","command":"AddOrUpdate","key":"k","value":` + value + `,"ttl":"%s"}`
	b.commit("shop", `{"op":"post","to":"orders","type":"restock","body":{"sku":"teapot"}}`)
	b.turn("orders", fmt.Sprintf(set, "1h"))
	b.commit("orders", fmt.Sprintf(set, "2h"))
	b.commit("orders", `{"op":"state","command":"UpdateTTL","key":"k","ttl":"3h"}`)
	b.open("key?scope=orders&key=k")
	b.until(`$$('[data-key=History] .badge').map((badge) => badge.textContent).join() === 'new TTL,new TTL,set'`)
	const first = `[data-key=History] tbody tr:last-child`
	b.until(`$('` + first + `').textContent.includes('restock from shop')`)
	b.click(first + " [data-label=Value] summary")
	b.until(`$('` + first + ` [data-label=Value] pre').textContent.endsWith('long end"')`)
}

func TestTheLogFetchesABodyOnlyWhenItIsUnfolded(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	const bodyBytes = 200_000
	for range 10 {
		b.commit("shop", `{"op":"post","to":"orders","body":"`+strings.Repeat("x", bodyBytes)+`end"}`)
	}
	b.open("log")
	b.until(fmt.Sprintf(`$$('.entries > li').length > 10 && performance.getEntriesByType('resource')
		.filter((r) => r.name.includes('/api/')).every((r) => r.decodedBodySize < %d)`, bodyBytes/4))
	b.click(".fact:has(.whole) summary")
	const unfolded = `$('.fact[open] pre')?.textContent.endsWith('xend"')`
	b.until(unfolded)
	b.refreshed("log")
	b.until(unfolded + ` && performance.getEntriesByType('resource').every((r) => r.decodedBodySize < 2000)`)
}

func TestATypoCanBeCorrectedWhereItWasMade(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	for view, fix := range map[string][2]string{
		"groups?service=ordes":                  {"service", "orders"},
		"dialogs?service=ordes":                 {"service", "orders"},
		"group?service=ordes&group=zebra":       {"service", "orders"},
		"states?service=orders&where.plna=gold": {"where.plna", ""},
		"log?dialog=nonsense":                   {"dialog", "d1"},
		"log?header=nonsense":                   {"header", "a: b"},
		"dialog?dialog=nonsense":                {"dialog", "d1"},
	} {
		b.open(view)
		field := fmt.Sprintf("[name=%q]", fix[0])
		b.until(`$('main .notice.bad') && $('` + field + `').value`)
		b.submit(field, fix[1])
		b.until(loaded + ` && !$('main .notice.bad')`)
	}
}

func TestFieldsTakeWhatTheConsolePrints(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.commit("shop", `{"op":"post","to":"orders","to_group":"wanted","headers":{"url":"a=b: c"}}`)
	posted := b.position()
	b.commit("shop", `{"op":"post","to":"orders","to_group":"other"}`)
	b.open("log")
	entry := fmt.Sprintf(`document.querySelector('.entries [data-key="%d"]')`, posted)
	for _, printed := range []string{
		read[string](b, entry+`.querySelector('.when').textContent`),
		read[string](b, entry+`.querySelector('time').textContent`),
		read[string](b, entry+`.querySelector('time').title`),
		read[string](b, `document.querySelector('.moment').textContent`),
	} {
		b.submit("[name=moment]", printed)
		b.bar("Past")
		b.sees("orders wanted")
		b.click(".timeline a")
		b.bar("Live")
	}
	b.submit("[name=header]", read[string](b, entry+`.querySelector('pre.muted').textContent`))
	b.lacks("orders other")
	b.sees("orders wanted")
}

func TestOnStoredDataATimeAgoCountsFromItsEnd(t *testing.T) {
	t.Parallel()
	clock := actors.NewManualClock(time.Now().Add(-24 * time.Hour))
	r := rigOn(t, startBroker(t, actors.Config{Clock: clock}))
	r.apply(`{"services":{"orders":{}}}`)
	r.commit("shop", `{"op":"post","to":"orders","to_group":"early"}`)
	clock.Advance(5 * time.Minute)
	r.commit("shop", `{"op":"post","to":"orders","to_group":"late"}`)
	r.serve(nil)
	b := browse(r)
	b.open("groups?service=orders")
	b.bar("Stored")
	b.lists("Groups", "early", "late")
	b.press("[name=moment]", "-1m"+kb.Enter)
	b.lists("Groups", "early")
}
