package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

var patience = flag.Duration("patience", 2*time.Minute, "how long to wait for a page")

// All tests share one Chromium, since it is slow to start. Each has a window, as a hidden tab does not refresh.
var (
	chromium = sync.OnceValues(startChromium)
	quit     = func() {}
)

// Many tests wait for their pages to refresh, so more of them fit than there are cores.
const testsAtOnce = 4

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(testsAtOnce)) // The testing package defines it.
	defer func() { quit() }()
	m.Run()
}

func startChromium() (context.Context, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(2*time.Minute),
		// The proxy of one test has this name, and a certificate of its own making.
		chromedp.Flag("host-resolver-rules", "MAP proxy.example 127.0.0.1"), chromedp.IgnoreCertErrors)
	for _, name := range []string{"disable-gpu", "disable-quic", "disable-component-update", "no-proxy-server"} {
		options = append(options, chromedp.Flag(name, true))
	}
	process, stop := chromedp.NewExecAllocator(context.Background(), options...)
	first, _ := chromedp.NewContext(process)
	quit = stop
	return first, chromedp.Do(first)
}

// browser is a window on a rig's console.
type browser struct {
	*rig
	window
}

func browse(r *rig) browser {
	if _, err := exec.LookPath("chromium"); err != nil && os.Getenv("CI") == "" {
		r.Skip(err)
	}
	b := browser{r, takeWindow(r)}
	r.Cleanup(b.leave)
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

// spareWindows are those that tests have left, since a new one costs more than most tests do.
var spareWindows = make(chan window, testsAtOnce)

type window struct {
	tab   context.Context
	close context.CancelFunc
}

func takeWindow(r *rig) window {
	select {
	case spare := <-spareWindows:
		return spare
	default:
	}
	first, err := chromium()
	r.check(err)
	tab, closeTab := chromedp.NewContext(first)
	return window{tab, closeTab}
}

// leave passes the window on, unless a failure may have left it in the middle of a gesture.
func (b browser) leave() {
	if b.Failed() {
		b.close()
		return
	}
	b.do(chromedp.Navigate("about:blank"))
	select {
	case spareWindows <- b.window:
	default:
		b.close()
	}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.check(chromedp.Do(b.tab, steps...))
}

// run runs JavaScript.
func (b browser) run(script string) {
	b.Helper()
	b.do(chromedp.Evaluate[chromedp.Void]("{" + script + "}; undefined"))
}

func read[T any](b browser, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[T](expression))
	b.check(err)
	return value
}

func (b browser) text() string { return read[string](b, `document.body.textContent`) }

// waitInPage takes a time limit in milliseconds, and a condition. It stands in for chromedp.Poll, which just after
// a navigation can still address the page before.
const waitInPage = `(async ($, $$) => {
	const deadline = performance.now() + %d;
	while (!(%s)) {
		if (performance.now() > deadline) throw new Error('the wait timed out');
		await new Promise((resume) => setTimeout(resume, 50));
	}
})((s) => document.querySelector(s), (s) => [...document.querySelectorAll(s)])`

// until waits for the page to meet a condition in JavaScript. In it, $ finds an element and $$ a list of them.
func (b browser) until(condition string) {
	b.Helper()
	script := fmt.Sprintf(waitInPage, patience.Milliseconds(), condition)
	wait := chromedp.Evaluate[chromedp.Void](script, chromedp.EvalAwaitPromise)
	if err := chromedp.Do(b.tab, wait); err != nil {
		b.Fatalf("%s: %v\nThe page has: %.3000s", condition, err, b.text())
	}
}

// loaded holds once the page is that of the URL.
const loaded = `$('main[aria-busy=false]')`

func (b browser) sees(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf(`%s && document.body.textContent.includes(%q)`, loaded, text))
	}
}

func (b browser) lacks(text string) {
	b.Helper()
	b.until(fmt.Sprintf(`%s && !$('main').textContent.includes(%q)`, loaded, text))
}

// lists waits for the first cells of a card's table.
func (b browser) lists(card string, cells ...string) {
	b.Helper()
	b.until(fmt.Sprintf(`%s && $$('[data-key=%q] td:first-child').map((td) => td.textContent).join('|') === %q`,
		loaded, card, strings.Join(cells, "|")))
}

// bar waits for the word in the bar.
func (b browser) bar(word string) {
	b.Helper()
	b.until(fmt.Sprintf(`$('.timeline .badge')?.textContent === %q`, word))
}

// steadyPage makes a page do the same however slow the machine is. Its clock stands still, but for what a test adds
// to steady.ahead. It waits for the broker without limit, unless a test sets steady.impatient. And it remembers
// its last toast, which shows only for a while.
const steadyPage = `
	const start = Date.now(), timeout = AbortSignal.timeout.bind(AbortSignal), toast = document.getElementById('toast');
	window.steady = { ahead: 0, impatient: false, timeouts: 0 };
	Date.now = () => start + steady.ahead;
	AbortSignal.timeout = (millis) => {
		if (!steady.impatient) return new AbortController().signal;
		steady.timeouts++;
		return timeout(millis);
	};
	new MutationObserver(() => { steady.toast = toast.firstChild ?? steady.toast })
		.observe(toast, { childList: true })`

// open loads a view afresh, as a pasted URL does.
func (b browser) open(view string) {
	b.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.url+"/#/"+view))
	b.run(steadyPage)
	b.until(loaded)
}

// visit goes to another view, as a link does.
func (b browser) visit(view string) {
	b.Helper()
	b.run(fmt.Sprintf(`document.querySelector('main').ariaBusy = true; location.hash = %q`, "#/"+view))
	b.until(loaded)
}

// press gives an element the focus, and types.
func (b browser) press(selector, keys string) {
	b.Helper()
	b.until(fmt.Sprintf(`(e => (e?.focus(), e === document.activeElement))($(%q))`, selector))
	b.do(chromedp.KeyEvent(keys))
}

// click is one step, so that no refresh comes between finding an element and using it. It waits for an open
// question to close, since the page ignores other buttons until then, and a refresh may show the outcome sooner.
func (b browser) click(selector string) {
	b.Helper()
	b.until(fmt.Sprintf(`(e => e && !e.disabled && e.closest('dialog[open]') === $('dialog[open]')
		&& (e.focus(), e.click(), true))($(%q))`, selector))
}

// fill puts text in the place of what a field has.
func (b browser) fill(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf(`(e => e && (e.value = %q, true))($(%q))`, text, selector))
}

// submit fills a field, and presses Enter in it.
func (b browser) submit(selector, text string) {
	b.Helper()
	b.fill(selector, text)
	b.press(selector, kb.Enter)
}

// asks clicks a button, and waits for its question.
func (b browser) asks(selector, question string) {
	b.Helper()
	b.click(selector)
	b.until(fmt.Sprintf(`$('dialog[open]')?.textContent.includes(%q)`, question))
}

func (b browser) agree() {
	b.Helper()
	b.click("dialog[open] .primary")
}

func (b browser) confirm(selector string) {
	b.Helper()
	b.click(selector)
	b.agree()
}

// toast waits for the word on an action, in the colour good, warn or bad.
func (b browser) toast(kind, text string) {
	b.Helper()
	b.until(fmt.Sprintf(`steady.toast?.matches('.%s') && steady.toast.textContent.includes(%q)`, kind, text))
}

// refreshed waits until the page has asked a question twice more, and so has shown the first answer.
func (b browser) refreshed(question string) {
	b.Helper()
	b.run(`performance.clearResourceTimings()`)
	b.until(fmt.Sprintf(`performance.getEntriesByType('resource')
		.filter((r) => r.name.includes('/api/%s?')).length > 1`, question))
}
