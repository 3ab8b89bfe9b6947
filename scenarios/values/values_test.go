package values

import (
	"encoding/json"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

func TestMain(m *testing.M) { process.Main(m) }

// samples pair a name, for a key and a group, with JSON, for a value, a body and a state.
var samples = [][2]string{
	{"two words", `9007199254740993`},
	{" two words ", `-123456789012345678901234567890`},
	{"a.b..c.", `0.10000000000000000000000000001`},
	{"*", `1.50`},
	{"orders.>", `"2030-01-02"`},
	{`../a/b\c`, `"2030-01-02T03:04:05+02:00"`},
	{"Straße", `null`},
	{"STRASSE", `""`},
	{"straße", `"007"`},
	{"caf\u00e9", `1E400`},
	{"cafe\u0301", `{"z":1,"a":[null,-0.0,"<&>"]}`},
	{"注文/طلب/заказ/🧾", `"注文 طلب 🧾"`},
	{"-1\ttab\nline", `"null"`},
}

func TestNamesAndValuesSurvive(t *testing.T) {
	// So small a history takes a snapshot at once, and trims the journal behind it.
	s := process.Serve(t, "--history-size", "1KiB")
	ctx := t.Context()
	s.Apply(`{"services":{"wire":{},"cli":{}}}`)
	parley := func(args ...string) string {
		t.Helper()
		command := exec.CommandContext(ctx, process.Binary(t), append([]string{"--server", s.URL()}, args...)...)
		command.Env = []string{"XDG_CONFIG_HOME=" + t.TempDir()}
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("parley %q: %v\n%s", args, err, output)
		}
		return string(output)
	}
	wire := client.New(s.Connect(), "wire")
	for _, sample := range samples {
		name := sample[0]
		value := messages.JSON(sample[1])
		add := messages.StateCommand{
			Command: messages.TryAdd, Key: name, Value: value, TTL: messages.Duration(time.Hour),
		}
		_, err := wire.Commit(ctx, messages.Commit{Ops: []messages.Op{
			{Kind: messages.OpState, StateCommand: add},
			{Kind: messages.OpPost, To: "wire", ToGroup: name, Body: messages.Body{JSON: value}},
			{Kind: messages.OpSetState, Group: name, StateCommand: messages.StateCommand{Value: value}},
		}})
		must(t, err)
		parley("state", "try-add", "--as", "cli", "--ttl", "1h", "--", name, sample[1])
		parley("post", "--group="+name, "--", "cli", sample[1])
	}
	checkWire(t, s, "as written")
	written := s.Metrics()["parley_position"]
	for i := 0; s.Metrics()["parley_oldest_position"] <= written; i++ {
		filler := client.Key[string]{Name: "filler", TTL: time.Hour}
		must(t, filler.AddOrUpdate(ctx, wire, strings.Repeat(strconv.Itoa(i), 4096)))
		if i == 5000 {
			t.Fatal("the journal was never trimmed")
		}
	}
	s.Kill()
	s.Start()
	checkWire(t, s, "from a snapshot")

	for _, sample := range samples {
		var result messages.StateResult
		printed := parley("state", "try-get-value", "--json", "--as", "wire", "--", sample[0])
		must(t, json.Unmarshal([]byte(printed), &result))
		same(t, "the command line's value of "+sample[0], result.Value, sample[1])
		var reply messages.Reply
		must(t, json.Unmarshal([]byte(parley("receive", "wire", "--json", "--group="+sample[0])), &reply))
		delivery := reply.Deliveries[0]
		same(t, "the command line's group", []byte(delivery.Group), sample[0])
		same(t, "the command line's body in "+sample[0], delivery.Messages[0].JSON, sample[1])
	}
}

func checkWire(t *testing.T, s *process.Server, when string) {
	t.Helper()
	for _, service := range []string{"wire", "cli"} {
		c := client.New(s.Connect(), service)
		for _, sample := range samples {
			where := when + ", " + service + ", " + strconv.Quote(sample[0])
			result, err := c.State(t.Context(), messages.StateCommand{Command: messages.TryGetValue, Key: sample[0]})
			must(t, err)
			same(t, where+": value", result.Value, sample[1])
			deliveries, err := c.Receive(t.Context(), messages.Receive{Group: sample[0], Max: new(2)})
			must(t, err)
			if len(deliveries) != 1 || len(deliveries[0].Messages) != 1 {
				t.Fatalf("%s: got %+v", where, deliveries)
			}
			same(t, where+": group", []byte(deliveries[0].Group), sample[0])
			same(t, where+": body", deliveries[0].Messages[0].JSON, sample[1])
			if service == "wire" {
				same(t, where+": state", deliveries[0].State, sample[1])
			}
			must(t, c.Rollback(t.Context(), messages.Rollback{Tx: deliveries[0].Tx, Release: true}))
		}
	}
}

func same(t *testing.T, what string, got []byte, want string) {
	t.Helper()
	if string(got) != want {
		t.Errorf("%s is %s; want %s", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
