package runs_test

import (
	"fmt"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

func ExampleTimeline() {
	state, _ := runs.ParseState(messages.JSON(`{"durable":1,"status":"done"}`))
	var records []messages.Record
	for number, value := range []string{
		`{"kind":"start","value":{"total":30}}`,
		`{"kind":"step","name":"charge","status":"retrying","error":{"code":500,"text":"no answer"}}`,
		`{"kind":"step","name":"charge","of":1,"retries":1,"value":"pay-1"}`,
		`{"kind":"undo","name":"refund","status":"open"}`,
		`{"kind":"receive","name":"approval","status":"open"}`,
		`{"kind":"signal","name":"approval","value":true}`,
		`{"kind":"receive","name":"approval","of":4,"from":5}`,
		`{"kind":"payment","name":"not a run's"}`,
	} {
		records = append(records, messages.Record{Number: uint64(number), Value: messages.JSON(value)})
	}
	for _, step := range runs.Timeline(state.Status, records) {
		fmt.Printf("%s %q %s, attempts %d, failures %d, value %q\n",
			step.Kind, step.Name, step.Status, step.Attempts, len(step.Failures), string(step.Value))
	}
	// Output:
	// start "" done, attempts 0, failures 0, value "{\"total\":30}"
	// step "charge" done, attempts 2, failures 1, value "\"pay-1\""
	// undo "refund" left, attempts 0, failures 0, value ""
	// receive "approval" done, attempts 0, failures 0, value "true"
	// signal "approval" done, attempts 0, failures 0, value "true"
}
