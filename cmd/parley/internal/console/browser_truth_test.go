package console_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/parley/parley/messages"
)

func TestWhatHasFinishedSaysSoOnItsOwnPage(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	const calm = `!$('main .notice.bad') && !$('main .action')`
	b.fail("orders", "resumed", 1, "no stock")
	b.open("group?service=orders&group=resumed0")
	b.confirm("[data-command=resume]")
	b.toast("good", "Resumed 1 group")
	b.turn("orders", "")
	b.until(`$('.findings .badge')?.textContent === 'finished' && ` + calm)
	b.sees("consumed")
	b.lacks("parked after")

	b.fail("orders", "skipped", 1, "no stock")
	b.visit("group?service=orders&group=skipped0")
	b.confirm("[data-command=skip]")
	b.until(`$('.findings .badge')?.textContent === 'finished' && ` + calm)

	b.click(`.findings a[href^='#/dead']`)
	b.click(`td a[href^='#/letter']`)
	b.until(`$('[data-command=mend]')`)
	b.confirm("[data-command=redrive]")
	b.until(`$('dd .badge')?.textContent === 'redriven' && ` + calm)
}

func TestTheBarSaysLiveOnlyWhileItIs(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	b.open("")
	b.bar("Live")

	b.run(`getSelection().selectAllChildren(document.querySelector('h1'))`)
	b.bar("Held")
	b.run(`getSelection().empty()`)
	b.bar("Live")

	b.run(`scrollTo(0, document.body.scrollHeight); steady.impatient = true`)
	b.until(`steady.timeouts > 0`)
	release := b.hold(&b.traffic.hang)
	b.bar("No answer")
	b.until(`scrollY > 0 && $('#timeline [role=alert]').getBoundingClientRect().top > 0`)
	b.until(`$$('.action').length > 0 && $$('.action').every((button) => button.disabled)`)
	b.fail("orders", "meanwhile", 1, "no stock")
	b.run(`steady.impatient = false`)
	release()
	b.sees("meanwhile0")
	b.bar("Live")

	b.check(b.broker.Stop())
	b.bar("No answer")
	b.sees("meanwhile0")
}

func TestAPageThatHasStalledSaysSoAndCatchesUp(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	b.open("")
	b.refreshed("services")
	release := b.hold(&b.traffic.stall)
	for b.traffic.stalled.Load() == 0 {
		b.refreshed("outline")
	}
	b.run(`steady.ahead = 3600_000`)
	b.bar("Behind")
	b.sees("This page is 1h old")

	// One refresh that took an hour is no reason to rest for long.
	b.run(`const wait = setTimeout;
		window.rests = [];
		window.setTimeout = (then, millis) => {
			if (then.name === 'refresh') rests.push(millis);
			return wait(then, millis);
		}`)
	release()
	b.bar("Live")
	b.until(`rests.length > 0`)
	if rest := read[int](b, `rests[0]`); rest != 2000 {
		t.Errorf("it rests for %d ms", rest)
	}
}

func TestAFilteredLogShowsItsMatch(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.commit("shop",
		repeat(30, `{"op":"begin","to":"orders","to_group":"g%[1]d"},{"op":"send","headers":{"n":"v%[1]d"}}`))
	b.open("log?header=n=v24")
	b.sees("orders g24", "more facts")
	b.lacks("orders g0")
	b.click(`a[href^='#/entry']`)
	b.sees("orders g0", "orders g29")

	b.commit("shop", repeat(200, `{"op":"post","to":"orders","to_group":"line%d"}`))
	for _, view := range []string{"log", "group"} {
		b.visit(view + "?service=orders&group=line177")
		b.until(`$('.fact .place') && $$('.fact .place').every((place) => place.textContent === 'orders line177')`)
	}
}

func TestADialogIsOpenOrEndedWhateverPartIsShown(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	is := func(state string) {
		t.Helper()
		b.until(fmt.Sprintf(`%s && $('.heading .badge')?.textContent === %q`, loaded, state))
	}
	b.commit("shop", `{"op":"begin","to":"orders","handle":"h"},{"op":"send"}`)
	must(b.admin.Trim(t.Context(), messages.Trim{}))
	b.open("dialog?dialog=d1")
	is("still open")
	b.sees("All its steps so far were before position")
	b.turn("orders", `{"op":"end","handle":"HANDLE"}`)
	b.sees("It began before position")
	is("still open")
	b.turn("shop", `{"op":"end","handle":"HANDLE"}`)
	is("ended")

	b.commit("shop", `{"op":"begin","to":"orders"},`+repeat(600, `{"op":"send","type":"part-%d"}`)+`,{"op":"end"}`)
	for b.status().Depth > 0 {
		delivery := must(b.orders.Receive(t.Context(), messages.Receive{Max: new(1000)}))[0]
		must(b.orders.Commit(t.Context(), messages.Commit{Tx: delivery.Tx}))
	}
	ofOrders := messages.DialogsQuery{Service: "orders"}
	must(b.admin.End(t.Context(), messages.EndDialogs{DialogsQuery: ofOrders, All: true, Cleanup: true}))
	b.visit("dialog?dialog=d2")
	is("ended")
	b.sees("Steps 1 to 200 · 1,0")
	b.click(".pager a:last-child")
	b.until(`location.hash.includes('after=') && ` + loaded + ` && !$('.pager [rel=next]')`)
	b.sees("consumed message 602")
	is("ended")
}

func TestNoServiceIsBeyondReachAndCutListsSaySo(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.apply(`{"services":{` + repeat(123, `"s%03d":{"max_attempts":1}`) + `}}`)
	b.fail("s117", "far", 1, "no stock")
	b.open("groups")
	b.lists("Groups", "far0")
	b.visit("")
	b.sees("Parked groups1", "far0", "25 more")
	b.click(".pager [rel=next]")
	b.sees("s122", "First page", "Parked groups1")

	b.kill("dead", 130, "no stock")
	b.commit("shop", repeat(140, `{"op":"post","to":"orders","to_group":"g%d"}`))
	b.commit("shop", repeat(150, `{"op":"state","command":"Increment","key":"k%d","ttl":"1h"}`))
	b.commit("shop", repeat(25, `{"op":"post","to":"shop","to_group":"deep","body":%d}`))
	for view, rest := range map[string]string{
		"dead": "30 more", "groups?service=orders": "40 more", "states?service=orders": "40 more",
		"dialogs?service=orders": "40 more", "keys?scope=shop": "50 more", "group?service=shop&group=deep": "5 more",
	} {
		b.visit(view)
		b.until(fmt.Sprintf(`$$('.footer > span').some((span) => span.textContent === %q)`, rest))
	}

	for range 4 {
		b.commit("shop", strings.Repeat(`{"op":"post","to":"orders"},`, 999)+`{"op":"post","to":"orders"}`)
	}
	b.visit("groups?service=orders")
	b.sees("4,140 in all")
	b.visit("groups?service=orders&prefix=~")
	b.sees("At least 3,000 more")
}

func TestAnActionDoesExactlyWhatWasConfirmed(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.fail("orders", "eu-", 6, "no stock")
	b.fail("orders", "us-", 120, "no stock")
	b.open("groups?service=orders&prefix=eu-")
	b.asks("[data-key=Groups] [data-command=resume-all]", "Resume 6 parked groups?")
	b.fail("orders", "eu-late", 1, "no stock")
	b.agree()
	b.toast("good", "Resumed 6 groups")
	if parked := b.status().Parked; parked != 121 {
		t.Fatalf("%d groups are left parked", parked)
	}

	b.kill("early", 3, "no card")
	b.visit("dead")
	b.asks("[data-command=redrive-all]", "Redrive 3 dead letters?")
	b.kill("late", 2, "no card")
	must(b.admin.DeleteDead(t.Context(), messages.DeadDelete{DeadSelection: lettersOf("early0")}))
	b.agree()
	b.toast("warn", "Redrove 2 of 3 dead letters")
	if letters := b.status().DeadLetters; letters != 2 {
		t.Fatalf("%d dead letters are left", letters)
	}

	b.visit("dead?group=late0")
	b.asks("[data-command=redrive]", "Redrive dead letter")
	must(b.admin.Redrive(t.Context(), messages.DeadRedrive{DeadSelection: lettersOf("late0")}))
	b.agree()
	b.toast("warn", "Redrove 0 of 1 dead letter: somebody else")
}

func lettersOf(group string) messages.DeadSelection {
	return messages.DeadSelection{DeadFilter: messages.DeadFilter{Service: "orders", Group: group}}
}

func TestNoTwoNamesLookTheSame(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	long := strings.Repeat("x", 100)
	names := []string{
		"a b", "a  b", " a b", "a b ", " ", "a\u00a0b", "a\u200bb", "ab", `"ab"`, "\u00e9", "e\u0301",
		long + "1", long + "2", long + "1" + long, long + "2" + long,
	}
	for _, name := range names {
		const op = `{"op":"state","command":"AddOrUpdate","key":%s,"ttl":"1h","value":{"b":1,"2":2,"1":3}}`
		b.commit("shop", fmt.Sprintf(op, must(messages.Encode(name))))
	}
	b.open("keys?scope=shop")
	// What is rendered counts, and that drops what a font would not draw.
	b.until(fmt.Sprintf(`new Set($$('td:first-child a')
		.filter((a) => a.offsetWidth > 0 && a.scrollWidth <= a.parentNode.offsetWidth)
		.map((a) => a.innerText.normalize().replace(/\u00a0/g, ' ').replace(/\u200b/g, '').trim()))
		.size === %d`, len(names)))
	b.click(`a[href$='key=+']`)
	b.until(`$('h1').textContent === '" "' && $('pre')?.textContent.replace(/\s/g, '') === '{"b":1,"2":2,"1":3}'`)

	const hebrew = "\u05e9\u05dc\u05d5\u05dd"
	b.fail("orders", hebrew, 1, "7 "+hebrew+" 12 > 3")
	b.visit("groups?service=orders&prefix=" + url.QueryEscape(hebrew))
	b.until(`(() => {
		const cell = $('[data-key=Groups] td.wide');
		const lefts = [...cell.childNodes].map((node) => {
			const range = new Range();
			range.selectNode(node);
			return range.getBoundingClientRect().left;
		});
		return lefts.length > 3 && lefts.every((left, i) => i === 0 || left > lefts[i - 1]);
	})()`)
}

func TestAServiceHasTheStateThatTheCommandLineGivesIt(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.apply(`{"services":{"paused":{},"full":{"max_depth":1}}}`)
	b.fail("orders", "g", 1, "no stock")
	b.commit("shop", `{"op":"post","to":"full"}`)
	must(b.admin.Pause(t.Context(), messages.Pause{Service: "paused"}))
	b.open("")
	b.until(`$$('[data-key=Queues] .badge:first-child').map((badge) => badge.textContent).join()
		=== 'full,active,paused,active'`)
}
