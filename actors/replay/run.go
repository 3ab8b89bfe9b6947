package replay

import (
	"context"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

// maxRunBytes bounds the records that [ReadRun] holds in memory.
const maxRunBytes = 64 << 20

// Run is a durable function's run, as its group's state and records tell of it.
type Run struct {
	State runs.State  `json:"state"`
	Steps []runs.Step `json:"steps"`
	// Cut tells that the records are too large to be read whole, so the later steps and outcomes are missing.
	Cut bool `json:"cut,omitzero"`
}

// ReadRun returns the run of a group with this state, or nil if the group is not a run.
func ReadRun(ctx context.Context, asked Broker, service, group string, state messages.JSON) (*Run, error) {
	parsed, isRun := runs.ParseState(state)
	if !isRun {
		return nil, nil
	}
	run := &Run{State: parsed}
	query := messages.RecordsQuery{Service: service}
	query.Group = group
	query.Limit = messages.MaxPage
	var records []messages.Record
	bytes := 0
	for page, err := range client.Pages(ctx, asked.Records, query) {
		if err != nil {
			return nil, err
		}
		records = append(records, page.Records...)
		for _, record := range page.Records {
			bytes += len(record.Value)
		}
		if bytes > maxRunBytes && page.Next != "" {
			run.Cut = true
			break
		}
	}
	run.Steps = runs.Timeline(parsed.Status, records)
	return run, nil
}

// Records returns a page of a group's records.
func (m *Moment) Records(ctx context.Context, query messages.RecordsQuery) (*messages.Records, error) {
	of := subject{service: query.Service, group: query.Group, frontOnly: query.Group != ""}
	return ask[messages.Records](ctx, m, of, messages.VerbRecords, query.Service, query)
}
