package console_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/parley/parley/messages"
)

// browser is a tab of Chromium on a rig's console.
type browser struct {
	*rig
	tab context.Context
}

func newBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	r := newRig(t)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	process, quit := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(quit)
	tab, closeTab := chromedp.NewContext(process)
	t.Cleanup(closeTab)
	b := browser{r, tab}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.check(chromedp.Do(b.tab, steps...))
}

func (b browser) text() string {
	return must(chromedp.Run(b.tab, chromedp.Evaluate[string](`document.body.textContent`)))
}

// until waits for the page to meet a condition in JavaScript.
func (b browser) until(condition string) {
	b.Helper()
	poll := chromedp.Poll[bool]("!!("+condition+")", chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(time.Minute))
	if _, err := chromedp.Run(b.tab, poll); err != nil {
		b.Fatalf("%s: %v\nThe page has: %s", condition, err, b.text())
	}
}

func (b browser) sees(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf(`document.querySelector('main[aria-busy=false]') && document.body.textContent.includes(%q)`, text))
	}
}

// open loads a view afresh, as a pasted URL does.
func (b browser) open(view string) {
	b.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.url+"/#/"+view))
}

// press gives an element the focus, and types.
func (b browser) press(selector, keys string) {
	b.Helper()
	b.until(fmt.Sprintf(`(e => (e?.focus(), e === document.activeElement))(document.querySelector(%q))`, selector))
	b.do(chromedp.KeyEvent(keys))
}

func (b browser) confirm(selector string) {
	b.Helper()
	b.press(selector, kb.Enter)
	b.press("dialog[open] .primary", kb.Enter)
}

// One browser serves all parts, since it is slow to start. Those that change the broker come last.
func TestInChromium(t *testing.T) {
	b := newBrowser(t)
	for _, part := range []struct {
		name string
		run  func(browser)
	}{
		{"every view", everyView}, {"stuck groups come first", stuckFirst}, {"diagram", diagram}, {"reasons of several lines", longReasons},
		{"time slider", timeSlider}, {"stale skip", staleSkip}, {"mending", mending}, {"live", live},
		{"no link or button that leads nowhere", deadEnds}, {"pages of services", servicePages},
	} {
		t.Run(part.name, func(t *testing.T) {
			own := *b.rig
			own.T = t
			part.run(browser{&own, b.tab})
		})
	}
}

func everyView(b browser) {
	b.open("log")
	b.sees("Newest first")
	for view, texts := range map[string][]string{
		"":                     {"2 parked", oddGroup, markup, "Latest snapshots", "The whole broker"},
		"groups":               {oddGroup, markup},
		"groups?service=ordes": {`"ordes"`},
		"group?service=orders&group=" + url.QueryEscape(oddGroup): {"is parked after 1 attempt: " + markup, `"id": ` + bigNumber, `&amp;\u202e`},
		"dialogs?service=orders":                                  {"~d3", "from shop"},
		"dialog?dialog=~d1":                                       {"Dialog ~d1", markup, bigNumber},
		"keys":                                                    {bigNumber, "•••••• secret", "in 59m"},
		"key?key=token":                                           {"•••••• secret", "shop ran a state command"},
		"log?key=count":                                           {bigNumber},
		"log?dialog=nonsense":                                     {"not a dialog id"},
		"dead":                                                    {"no dead letter"},
		"constructor":                                             {"no such page"},
	} {
		b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`document.querySelector('main').ariaBusy = true; location.hash = %q`, "#/"+view)))
		b.sees(texts...)
		b.until(`!document.querySelector('main img') && performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin))`)
		if text := b.text(); strings.Contains(text, secret) || strings.Contains(text, "undefined") || strings.Contains(text, "\u202e") {
			b.Errorf("%s shows: %s", view, text)
		}
	}
	b.until(`(() => { try { document.body.innerHTML = 'markup' } catch { return true } })()`)
}

func stuckFirst(b browser) {
	b.open("groups?service=orders")
	b.until(fmt.Sprintf(`[...document.querySelectorAll('td:first-child')].map(td => td.textContent).join() === %q`, oddGroup+",zebra,apple"))
	b.press("td a", kb.Enter)
	b.sees("orders")
	b.until(fmt.Sprintf(`document.querySelector('h1').textContent === %q`, oddGroup))
}

func longReasons(b browser) {
	b.open("groups?service=orders")
	b.sees(markup)
	b.until(`!document.body.textContent.includes('at line 7')`)
	b.open("group?service=orders&group=zebra")
	b.until(`document.querySelector('.findings pre')?.textContent === '  at line 7'`)
}

func diagram(b browser) {
	b.open("dialog?dialog=~d1")
	b.until(`(() => {
		const arrow = document.querySelector('.step.right')?.getBoundingClientRect();
		const [shop, orders] = [...document.querySelectorAll('.lanes div')].map(lane => lane.getBoundingClientRect()).map(box => box.left + box.width / 2);
		return Math.abs(arrow?.left - shop) < 2 && Math.abs(arrow.right - orders) < 2;
	})()`)
}

func timeSlider(b browser) {
	b.open("groups?service=orders")
	b.sees("apple")
	b.press("[type=range]", kb.ArrowLeft)
	b.until(`location.hash.includes('at=') && !document.body.textContent.includes('apple') && document.querySelector('.badge.bad') && !document.querySelector('.action')`)
	b.press("[name=moment]", fmt.Sprint(b.calm, kb.Enter))
	b.until(`document.body.textContent.includes('zebra') && !document.querySelector('.badge.bad')`)
	b.press(`aside a[href^='#/keys']`, kb.Enter)
	b.sees("•••••• secret")
	if text := b.text(); strings.Contains(text, bigNumber) {
		b.Errorf("the past has a later key: %s", text)
	}
	b.press(".timeline a", kb.Enter)
	b.sees(bigNumber)
}

// staleSkip lets a worker get past the failing message while the console waits for the confirmation.
func staleSkip(b browser) {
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
		b.sees("so nothing was skipped")
		if letters := b.status().DeadLetters; letters != 0 {
			b.Fatalf("%s has made %d dead letters of healthy messages", view, letters)
		}
		must(b.orders.Commit(ctx, messages.Commit{Tx: receive()}))
	}
}

func mending(b browser) {
	b.open("group?service=orders&group=zebra")
	b.press("[data-command=skip]", kb.Enter)
	b.press("dialog[open] [value=no]", kb.Enter)
	b.confirm("[data-command=resume]")
	b.sees("Resumed 1 group")
	if status := b.status(); status.Parked != 1 || status.DeadLetters != 0 {
		b.Fatalf("after a resume: %+v", status)
	}
	b.open("")
	b.confirm("[data-command=skip]")
	b.sees("Skipped")
	b.press(`aside a[href^='#/dead']`, kb.Enter)
	b.press(`td a[href^='#/letter']`, kb.Enter)
	b.sees("What happened", bigNumber, oddGroup)
	b.confirm("[data-command=redrive]")
	b.sees("Redrove 1 dead letter")
	if status := b.status(); status.Parked != 0 || status.DeadLetters != 0 || status.Depth != 3 {
		b.Fatalf("after a redrive: %+v", status)
	}
}

func live(b browser) {
	b.open("log")
	b.press("[name=group]", "late"+kb.Enter)
	b.sees("No entry matches")
	b.press("[name=client]", "half typed")
	b.order(b.Context(), "late")
	b.sees("orders late")
	b.until(`document.activeElement.value === 'half typed'`)
	b.open("")
	b.until(`document.querySelector('.plot .queued .line')`)
}

func deadEnds(b browser) {
	must(b.admin.Drop(b.Context(), messages.Drop{Kind: messages.KindService, Name: "orders"}))
	b.open("")
	b.until(`document.querySelector('tr[data-key=orders] td a')?.hash === '#/dead?service=orders'`)
	b.sees("undeclared")
	for _, view := range []string{"groups", "group"} {
		b.open("dead")
		b.press(fmt.Sprintf(`td a[href^='#/%s?']`, view), kb.Enter)
		b.sees("See its dead letters")
	}
	b.do(chromedp.Evaluate[chromedp.Void](`void Promise.all([import('/parts.js'), import('/actions.js')]).then((all) => { window.made = { ...all[0], ...all[1] } })`))
	b.until(`window.made?.serviceLink('parley/sink') === 'parley/sink' && made.groupLink('parley/sink', 'g') === 'g'`)
	b.until(`made.redrive({ id: 1, cause: 'skipped' }) && !made.redrive({ id: 1, cause: 'missed' })`)
}

func servicePages(b browser) {
	b.open("")
	b.sees("Parked groups")
	services := map[string]messages.Service{}
	for i := range messages.DefaultPage {
		services[fmt.Sprint("more-", i)] = messages.Service{}
	}
	must(b.admin.Apply(b.Context(), messages.Apply{Catalog: messages.Catalog{Services: services}}))
	b.sees("Parked on this page")
	b.press(".pager a", kb.Enter)
	b.sees("First page", "Parked on this page")
}
