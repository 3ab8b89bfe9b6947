package console_test

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/parley/parley/messages"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of every view, in both themes and both widths")

func (b browser) photograph(name string) {
	if *screenshots == "" {
		return
	}
	for _, theme := range []string{"light", "dark"} {
		b.run(fmt.Sprintf(`document.documentElement.dataset.theme = %q`, theme))
		picture := must(chromedp.Run(b.tab, chromedp.FullScreenshot(100)))
		b.check(os.WriteFile(filepath.Join(*screenshots, name+"-"+theme+".png"), picture, 0o600))
	}
}

// fits checks, at both widths, that nothing runs off to the side and that no reason is squeezed.
func (b browser) fits(name string) {
	b.Helper()
	for _, width := range []int64{390, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		b.photograph(fmt.Sprint(name, "-", width))
		b.until(fmt.Sprintf(`innerWidth === %d && document.documentElement.scrollWidth <= innerWidth`, width))
		b.until(`$$('main .action').every((button) => button.getBoundingClientRect().right <= innerWidth)`)
		b.until(`$$('.scroll:has(table)').every((box) => box.scrollWidth <= box.clientWidth)`)
		b.until(`$$('td.wide:not(:empty)').every((cell) => cell.offsetWidth >= 180)`)
	}
}

func TestEveryViewFitsAPhoneAndALaptop(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	long := strings.Repeat("customer-", 25)
	b.apply(featureCatalog)
	b.fail("orders", long, 1, "the card gateway answered 503 Service Unavailable after 30 seconds")
	b.kill("dead"+long, 1, "the customer's mailbox is full")
	b.commit("orders", `{"op":"set_state","group":"zebra","value":{"plan":"gold","items":["teapot","kettle"]}}`)
	b.commit("shop", `{"op":"state","command":"Increment","key":"`+long+`","ttl":"1h","global":true}`)
	letter := must(b.admin.DeadLetters(t.Context(), messages.DeadQuery{})).DeadLetters[0].ID
	b.open("log")
	for _, view := range []string{
		"services", "groups?service=orders", "group?service=orders&group=" + url.QueryEscape(long+"0"),
		"states?service=orders", "dialogs", "dialog?dialog=d2", "keys", "key?key=count", "dead",
		fmt.Sprint("letter?id=", letter), "schedules", "topics", "limits", "log",
	} {
		b.visit(view)
		b.until(`!$('main .notice.bad')`)
		name, _, _ := strings.Cut(view, "?")
		b.fits(name)
	}
}

func TestTheReaderKeepsTheirPlace(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	const inView = `(box => box.top >= $('#timeline').offsetHeight && box.bottom <= innerHeight)
		(document.activeElement.getBoundingClientRect())`
	b.fail("orders", "g", 130, "no stock")
	b.open("groups")
	b.confirm("[data-key=Groups] tr:nth-child(40) [data-command=resume]")
	b.sees("29 more")
	b.until(`document.activeElement.closest('tr')?.sectionRowIndex === 39`)

	// Going back by keyboard scrolls up, and the bar must not cover what has the focus.
	b.run(`scrollBy(0, document.activeElement.getBoundingClientRect().top - 70)`)
	for range 6 {
		b.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift)))
		b.until(inView)
	}

	b.click(".pager [rel=next]")
	b.sees("First page")
	b.until(`document.activeElement.matches('[data-key=Groups] h2') && ` + inView)
}

func TestTheSliderCountsEveryPressAndLeavesAWayBack(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	for range 20 {
		b.order(t.Context(), "g")
	}
	at := func(position uint64) string {
		return fmt.Sprintf(`location.hash === '#/log?at=%d' && %s`, position, loaded)
	}
	last := b.position()
	b.open("log")
	b.until(fmt.Sprintf(`$('[type=range]').value === '%d'`, last))
	// The pages of the first presses are still on their way when the later ones come.
	release := b.hold(&b.traffic.hang)
	for press := range uint64(5) {
		b.press("[type=range]", kb.ArrowLeft)
		b.until(fmt.Sprintf(`location.hash.endsWith('at=%d')`, last-press-1))
	}
	release()
	b.press("[type=range]", strings.Repeat(kb.ArrowLeft, 3))
	b.until(at(last - 8))

	box := read[[]float64](b, `(box => [box.left, box.right, box.top + box.height / 2])
		(document.querySelector('[type=range]').getBoundingClientRect())`)
	b.do(chromedp.MouseEvent("mousePressed", box[0]+40, box[2], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	for _, x := range []float64{box[0] + 100, box[1] - 60} {
		before := read[string](b, `location.hash`)
		b.do(chromedp.MouseEvent("mouseMoved", x, box[2], chromedp.ButtonLeft))
		b.until(fmt.Sprintf(`location.hash !== %q`, before))
	}
	b.do(chromedp.MouseEvent("mouseReleased", box[1]-60, box[2], chromedp.ButtonLeft))
	b.until(`location.hash.endsWith('at=' + $('[type=range]').value)`)
	b.run(`history.back()`)
	b.until(at(last - 8))
}
