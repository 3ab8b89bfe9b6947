package console_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

func TestEveryViewShowsUsersTextAsText(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	b.open("log")
	b.sees("Newest first")
	for view, texts := range map[string][]string{
		"":                     {"2 parked", oddGroup, markup, "Latest snapshots", "The whole broker"},
		"groups":               {oddGroup, markup},
		"groups?service=ordes": {`"ordes"`},
		"group?service=orders&group=" + url.QueryEscape(oddGroup): {
			"is parked after 1 attempt: " + markup, `"id": ` + bigNumber, `&amp;\u202e`,
		},
		"dialogs?service=orders": {"~d3", "from shop"},
		"dialog?dialog=~d1":      {"Dialog ~d1", markup, bigNumber},
		"keys":                   {bigNumber, "•••••• secret"},
		"key?key=token":          {"•••••• secret", "shop ran a state command"},
		"log?key=count":          {bigNumber},
		"log?dialog=nonsense":    {"not a dialog id"},
		"states?service=orders":  {oddGroup},
		"schedules":              {"no schedule"},
		"topics":                 {"no topic"},
		"limits":                 {"No service has a limit"},
		"routes":                 {"another broker"},
		"dead":                   {"no dead letter"},
		"constructor":            {"no such page"},
	} {
		b.visit(view)
		b.sees(texts...)
		b.until(`!$('main img')`)
		b.until(`performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin))`)
		text := b.text()
		if strings.Contains(text, secret) || strings.Contains(text, "undefined") || strings.Contains(text, "\u202e") {
			b.Errorf("%s shows: %s", view, text)
		}
	}
	b.visit("keys?prefix=count")
	b.until(`/^in \d\dm/.test($('td[data-label=Expires]').textContent)`)
	b.until(`(() => { try { document.body.innerHTML = 'markup' } catch { return true } })()`)
}

func TestStuckGroupsComeFirst(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	b.open("groups?service=orders")
	b.lists("Groups", oddGroup, "zebra", "apple")
	b.press("[data-key=Groups] td a", kb.Enter)
	b.sees("orders")
	b.until(fmt.Sprintf(`$('h1').textContent === %q`, oddGroup))
}

func TestAReasonOfSeveralLinesShowsItsFirstInARow(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	b.open("groups?service=orders")
	b.sees(markup)
	b.until(`!document.body.textContent.includes('at line 7')`)
	b.open("group?service=orders&group=zebra")
	b.until(`$('.findings pre')?.textContent === '  at line 7'`)
}

func TestAnArrowJoinsItsLanes(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	b.open("dialog?dialog=~d1")
	b.until(`(() => {
		const arrow = $('.step.right')?.getBoundingClientRect();
		const [shop, orders] = $$('.lanes div').map(lane => lane.getBoundingClientRect())
			.map(box => box.left + box.width / 2);
		return Math.abs(arrow?.left - shop) < 2 && Math.abs(arrow.right - orders) < 2;
	})()`)
}

func TestTheSliderShowsThePast(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	b.open("groups?service=orders")
	b.sees("apple")
	b.press("[type=range]", kb.ArrowLeft)
	b.until(`location.hash.includes('at=') && !document.body.textContent.includes('apple')`)
	b.until(`$('.badge.bad') && !$('.action')`)
	b.press("[name=moment]", fmt.Sprint(b.calm, kb.Enter))
	b.until(`document.body.textContent.includes('zebra') && !$('.badge.bad')`)
	b.press(`aside a[href^='#/keys']`, kb.Enter)
	b.sees("•••••• secret")
	if text := b.text(); strings.Contains(text, bigNumber) {
		b.Errorf("the past has a later key: %s", text)
	}
	b.press(".timeline a", kb.Enter)
	b.sees(bigNumber)
}

func TestThePastOfALargeGroupNeedsNoDisk(t *testing.T) {
	t.Parallel()
	r := emptyRig(t)
	// This holds the group's first messages several times over, and far from all of them.
	r.room = replay.Room{MemoryBytes: 384 << 20, Dir: t.TempDir(), HasDisk: func() bool { return false }}
	r.serve(r.admin)
	for range 20 {
		r.commit("shop", repeat(1000, `{"op":"post","to":"orders","to_group":"big","body_text":"%0300d"}`))
	}
	position := must(r.admin.Status(r.Context(), messages.StatusQuery{})).Position
	r.commit("shop", `{"op":"post","to":"orders","to_group":"big"}`)
	b := browse(r)
	b.open(fmt.Sprint("group?service=orders&group=big&at=", position))
	b.until(`$('[data-key=Dialogs] .footer > span')?.textContent === '19,980 more'`)
}

// A worker gets past the failing message while the console waits for the confirmation.
func TestASkipSparesTheNextMessage(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	ctx := b.Context()
	for _, view := range []string{"group?service=orders&group=stale", "groups?service=orders&prefix=stale"} {
		b.order(ctx, "stale")
		b.order(ctx, "stale")
		receive := func() string { return must(b.orders.Receive(ctx, messages.Receive{Group: "stale"}))[0].Tx }
		b.check(b.orders.Rollback(ctx, messages.Rollback{Tx: receive()}))
		b.open(view)
		b.press("[data-command=skip][aria-label*=stale]", kb.Enter)

		must(b.admin.Resume(ctx, messages.Resume{GroupFilter: messages.GroupFilter{Service: "orders", Group: "stale"}}))
		must(b.orders.Commit(ctx, messages.Commit{Tx: receive()}))
		b.press("dialog[open] .primary", kb.Enter)
		b.toast("warn", "Skipped the first message of 0 of 1 group")
		b.toast("warn", "so nothing was skipped")
		if letters := b.status().DeadLetters; letters != 0 {
			b.Fatalf("%s has made %d dead letters of healthy messages", view, letters)
		}
		must(b.orders.Commit(ctx, messages.Commit{Tx: receive()}))
	}
}

func TestMendingByKeyboard(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	b.open("group?service=orders&group=zebra")
	b.press("[data-command=skip]", kb.Enter)
	b.press("dialog[open] [value=no]", kb.Enter)
	b.confirm("[data-command=resume]")
	b.toast("good", "Resumed 1 group")
	if status := b.status(); status.Parked != 1 || status.DeadLetters != 0 {
		b.Fatalf("after a resume: %+v", status)
	}
	b.open("")
	b.press("[data-command=skip]", kb.Enter)
	b.press("dialog[open] .primary", kb.Enter)
	b.toast("good", "Skipped")
	b.press(`aside a[href^='#/dead']`, kb.Enter)
	b.press(`td a[href^='#/letter']`, kb.Enter)
	b.sees("What happened", bigNumber, oddGroup)
	b.confirm("[data-command=redrive]")
	b.toast("good", "Redrove 1 dead letter")
	if status := b.status(); status.Parked != 0 || status.DeadLetters != 0 || status.Depth != 3 {
		b.Fatalf("after a redrive: %+v", status)
	}
}

func TestARefreshKeepsWhatIsBeingTyped(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	b.open("log")
	b.press("[name=group]", "late"+kb.Enter)
	b.sees("No entry matches")
	b.press("[name=client]", "half typed")
	b.order(b.Context(), "late")
	b.sees("orders late")
	b.until(`document.activeElement.value === 'half typed'`)
	b.open("")
	b.until(`$('.plot .queued .line')`)
}

func TestNoLinkOrButtonLeadsNowhere(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	b.kill("lost", 1, "no stock")
	must(b.admin.Drop(b.Context(), messages.Drop{Kind: messages.KindService, Name: "orders"}))
	b.open("")
	b.until(`$('tr[data-key=orders] td a')?.hash === '#/dead?service=orders'`)
	b.sees("undeclared")
	for _, view := range []string{"groups", "group"} {
		b.open("dead")
		b.press(fmt.Sprintf(`td a[href^='#/%s?']`, view), kb.Enter)
		b.sees("See its dead letters")
	}
	b.run(`Promise.all([import('/parts.js'), import('/actions.js')])
		.then((all) => { window.made = { ...all[0], ...all[1] } })`)
	b.until(`window.made?.serviceLink('parley/sink') === 'parley/sink' && made.groupLink('parley/sink', 'g') === 'g'`)
	b.until(`made.redrive({ id: 1, cause: 'skipped' }) && !made.redrive({ id: 1, cause: 'missed' })`)
}
