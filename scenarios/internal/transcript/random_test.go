package transcript

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/parley/parley/scenarios/internal/rig"
)

var seeds = flag.Uint64("seeds", 4, "how many random transcripts to play")

// TestRandomSteps puts the stage's own checks to mixes of steps that nobody would write down.
func TestRandomSteps(t *testing.T) {
	t.Parallel()
	const length = 300
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s, err := newStage(t.Context(), t.TempDir(), rig.Caches[seed%uint64(len(rig.Caches))])
			if err != nil {
				t.Fatal(err)
			}
			author := &author{Rand: rand.New(rand.NewPCG(seed, 0)), seen: map[string][]string{}}
			var played strings.Builder
			for step, i := declare, 0; i < length && !t.Failed(); step, i = author.fill("$step"), i+1 {
				shown, err := s.play(t.Context(), step)
				played.WriteString(step + "\n" + shown)
				if err != nil || strings.Contains(shown, `"code":"internal"`) {
					t.Errorf("%s\nthe last step failed: %v", &played, err)
				}
				author.notice(shown)
			}
			if err := s.stop(t.Context()); err != nil {
				t.Errorf("%s\n%v", &played, err)
			}
		})
	}
}

const declare = `> admin.apply {"services":{"a":{"max_attempts":2,"on_poison":"fail"},"b":{"max_attempts":2}},` +
	`"priorities":[{"remote":"a","level":8}]}`

// grammar says what each $word may become. One that is listed twice is twice as likely.
var grammar = map[string][]string{
	"$step": {
		"$turn", "$turn", "$turn", "$turn",
		"$commit", "$commit", "$commit",
		"$receive", "$receive", "$receive", "$receive",
		`> api.rollback.$me {"tx":"$tx"$how}`, `wait w api.receive.$me {"wait":"$span"$narrow}`,
		"advance $span", "$rare",
	},
	"$rare": {
		"restart $span", declare, declare, declare,
		`> admin.drop {"kind":"service","name":"b"}`, `> admin.dead.redrive {"all":true}`,
		`> admin.resume {"service":"$me","all":true}`, `> admin.skip {"service":"$me","group":"$group"}`,
		`> admin.unlock {"service":"$me","all":true}`,
	},
	"$turn": {
		`> api.commit.$me {"tx":"$tx","ops":[$ops]}`,
		`> api.commit.$me {"tx":"$tx","consume":1,"ops":[$ops],"next":{"max":3}}`,
	},
	"$commit": {
		`> api.commit.$me {"ops":[$ops]}`,
		`> api.commit.$me {"id":"$group","ops":[$ops]}`,
		`> api.commit.$me {"ops":[$begin,{"op":"send"},$op]}`,
	},
	"$receive": {`> api.receive.$me {"max":3,"lock_for":"$span"$narrow}`},
	"$narrow":  {"", "", "", `,"groups":2`, `,"group":"$group"`, `,"handle":"$handle"`, `,"tx":"$tx"`},
	"$how":     {"", `,"release":true`, `,"give_up":true`},
	"$ops":     {"", "$op", "$op", "$op,$op", "$op,$op,$ops"},
	"$begin": {
		`{"op":"begin","to":"$service"}`,
		`{"op":"begin","to":"$service","lifetime":"$span","group":"$group","to_group":"$group"}`,
	},
	"$op": {
		"$begin", `{"op":"send","handle":"$handle","body":1}`, `{"op":"send","handle":"$handle"}`,
		`{"op":"end","handle":"$handle"$ending}`,
		`{"op":"post","to":"$service","to_group":"$group"}`, `{"op":"post","to":"$service","delay":"$span"}`,
		`{"op":"timer","handle":"$handle","after":"$span"}`, `{"op":"timer","name":"t","group":"$group",$when}`,
		`{"op":"move","handle":"$handle","group":"$group"}`, `{"op":"set_state","group":"$group","value":$value}`,
		`{"op":"state","command":"$command","key":"$group","value":$value,"ttl":"1m"}`,
	},
	"$ending":  {"", "", `,"cleanup":true`, `,"discard":true`, `,"error":{"code":1}`},
	"$when":    {`"after":"$span"`, `"cancel":true`},
	"$command": {"AddOrUpdate", "GetOrAdd", "TryAdd", "TryRemove"},
	"$service": {"a", "b"},
	"$group":   {"x", "y", "z"},
	"$span":    {"1s", "10s", "1m"},
	"$value":   {"1", "null"},
}

var (
	word     = regexp.MustCompile(`\$[a-z]+`)
	sighting = regexp.MustCompile(`"(tx|handle)":"([^"]+)"`)
)

// author writes steps that mostly use the tokens and handles of recent replies.
type author struct {
	*rand.Rand
	me   string
	seen map[string][]string
}

func (a *author) fill(text string) string {
	const recent = 3
	return word.ReplaceAllStringFunc(text, func(word string) string {
		switch word {
		case "$me":
			a.me = a.fill("$service")
			return a.me
		case "$tx", "$handle":
			seen := append([]string{"none"}, a.seen[a.me+word]...)
			return seen[len(seen)-1-a.IntN(1+a.IntN(min(recent, len(seen))))]
		default:
			return a.fill(grammar[word][a.IntN(len(grammar[word]))])
		}
	})
}

func (a *author) notice(shown string) {
	for _, match := range sighting.FindAllStringSubmatch(shown, -1) {
		key := a.me + "$" + match[1]
		a.seen[key] = append(a.seen[key], match[2])
	}
}
