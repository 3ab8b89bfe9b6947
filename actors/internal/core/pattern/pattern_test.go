package pattern

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/dlclark/regexp2/v2"

	"github.com/parley/parley/messages"
)

func compile(tb testing.TB, source string) *Pattern {
	tb.Helper()
	p, err := Compile(source)
	if err != nil {
		tb.Fatalf("%s: %v", source, err)
	}
	return p
}

func match(p *Pattern, text string, granted time.Duration) (bool, error) {
	meter := Start(granted)
	matched := meter.Match(p, text)
	_, err := meter.Stop()
	return matched, err
}

func TestMeanings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ source, matching, other string }{
		{`^(?!0)\d+$`, "10", "01"},
		{`^(?!0)\d+$`, "10", "10\n"},
		{`^(?!0)\d+$`, "10", "1٠"},
		{`^(?!0)\w+\b`, "a", "ä"},
		{`(?<!\$)\b\d+`, "a 1", "$1"},
		{`^(?<q>['"]).*\k<q>$`, `'a'`, `'a"`},
		{`^(a)(b)(c)(d)(e)(f)(g)(h)(i)(j)\10$`, "abcdefghijj", "abcdefghij\b"},
		{`^\u00e4\u{1F600}\ud83d\ude00\cJ$`, "ä😀😀\n", "ä😀😀"},
		{`^\p{Script=Greek}\p{Letter}$`, "αa", "aa"},
		{`^.$`, "😀", "\r"},
		{`^(?=.).$`, "😀", "\u2028"},
		{`^\s$`, "\u00a0", "\u0085"},
		{`^[^\S\n]$`, "\ufeff", "\n"},
		{`^[.\s-~]\.$`, "-.", "a."},
		{`^[^]+[a]$`, "\na", "a"},
		{`a[]|b`, "b", "a"},
		{`^a{02}$`, "aa", "a{02}"},
		{`^a{1001}$`, strings.Repeat("a", 1001), "a"},
		// JavaScript without the flag u.
		{`^(?!0)\d{3}\-[\w-.]\_$`, "123-._", "023-._"},
		// RE2.
		{`(?i)^eur$`, "EUR", "USD"},
		{`(?s)^.$`, "\n", ""},
		{`\A(?P<n>[[:alpha:]]\pL\p{Greek})\z`, "aäα", "1äα"},
		{`^\[[^]]*\]$`, "[ab]", "[a]]"},
		{`^\Q.\s\E$`, `.\s`, `a\s`},
	} {
		p := compile(t, c.source)
		for text, want := range map[string]bool{c.matching: true, c.other: false} {
			if got, err := match(p, text, time.Minute); got != want || err != nil {
				t.Errorf("%s on %q: %t, %v", c.source, text, got, err)
			}
		}
	}
}

func TestBothEnginesHaveTheSameClasses(t *testing.T) {
	t.Parallel()
	for _, source := range []string{`.`, `\s`, `\S`, `[\s]`, `[\S]`, `[^\S]`} {
		linear := compile(t, source).linear
		reference := regexp2.MustCompile(source, regexp2.ECMAScript|regexp2.Unicode)
		for _, span := range [][2]rune{{0, 0x3100}, {0xFE00, 0x10010}, {unicode.MaxRune, unicode.MaxRune}} {
			for r := span[0]; r <= span[1]; r++ {
				if want, _ := reference.MatchString(string(r)); linear.MatchString(string(r)) != want {
					t.Errorf("%s on %U should be %t", source, r, want)
				}
			}
		}
	}
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a", messages.MaxBacktrackingPatternBytes)
	compile(t, long+"a")
	for source, want := range map[string]string{
		`(a`:           "missing closing )",
		`[a`:           "unterminated",
		`(?!0)\p{L}\_`: `\_`,
		`(?!0)\_\Z`:    `\_`,
		`(?!0)` + long: "at most 16384 bytes",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", source, err, want)
		}
	}
}

func TestRunningOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		source, text string
		times        int
	}{
		"one match that backtracks": {`^(?!b)(a+)+$`, strings.Repeat("a", 100) + "!", 1},
		"one linear match":          {`[a-z]{1000}!`, strings.Repeat("a", 2<<20), 1},
		"many short matches":        {`^(?!b)a+$`, strings.Repeat("a", 100), 1_000_000},
		"many short linear matches": {`^a+$`, strings.Repeat("a", 100), 1_000_000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const granted = 5 * time.Millisecond
			p := compile(t, c.source)
			meter := Start(granted)
			for range c.times {
				meter.Match(p, c.text)
			}
			used, err := meter.Stop()
			if used < granted || err == nil || !strings.Contains(err.Error(), "takes too long") {
				t.Errorf("used %v, and got %v", used, err)
			}
		})
	}
}

func TestAFullStackIsNoAnswer(t *testing.T) {
	t.Parallel()
	const source = `^((?!--).)*$`
	small := regexp2.MustCompile(source, regexp2.ECMAScript, regexp2.OptionMaxBacktrackingStackSize(100))
	_, err := match(&Pattern{source: source, backtracking: small}, strings.Repeat("a", 1000), time.Minute)
	if err == nil || !strings.Contains(err.Error(), "too much memory") {
		t.Errorf("got %v", err)
	}
	// This is more than the engine's own default allows.
	if matched, err := match(compile(t, source), strings.Repeat("a", 100_000), time.Minute); !matched || err != nil {
		t.Errorf("got %t, %v", matched, err)
	}
}

func TestWaitingForAProcessorIsFree(t *testing.T) {
	t.Parallel()
	if !slices.Contains([]string{"linux", "darwin", "freebsd", "windows"}, runtime.GOOS) {
		t.Skip("this system has no clock for a thread")
	}
	meter := Start(messages.BasePatternTime)
	// As if the process had been stopped in the middle of an earlier match.
	meter.elapsed = time.Hour
	matched := meter.Match(compile(t, `^(?!0)\d+$`), "1") && meter.Match(compile(t, `^\d+$`), strings.Repeat("1", 2000))
	if used, err := meter.Stop(); !matched || err != nil || used >= messages.BasePatternTime {
		t.Errorf("matched %t, used %v, and got %v", matched, used, err)
	}
}

func BenchmarkMatch(b *testing.B) {
	const base64 = `^(?:[0-9a-zA-Z+/]{4})*$`
	longest := strings.Repeat("abcd", messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}.BodyBytes()/4)
	for _, c := range []struct{ name, source, text string }{
		{"short", `^\d+$`, "12345"},
		{"short, backtracking", `^(?!0)\d+$`, "12345"},
		{"longest", `^$|` + base64, longest},
		{"longest, backtracking", `(?!=)` + base64, longest},
		{"longest, a lookahead for each character", `^((?!--).)*$`, longest},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := compile(b, c.source)
			b.ReportAllocs()
			for b.Loop() {
				if matched, err := match(p, c.text, messages.MaxPatternTime); !matched || err != nil {
					b.Fatal(matched, err)
				}
			}
		})
	}
}
