package console

import (
	"context"
	"time"

	"github.com/parley/parley/messages"
)

type recordsQuery struct {
	groupQuery
	paging
}

type record struct {
	Number  uint64    `json:"number"`
	At      time.Time `json:"at"`
	Content *content  `json:"content"`
}

// records is for a group that is not a run.
func records(ctx context.Context, asked source, query recordsQuery) (list[record], error) {
	ask := func(ctx context.Context, page messages.Page) (*messages.Records, error) {
		read := messages.ReadRecords{Group: query.Group, Page: page}
		return asked.Records(ctx, messages.RecordsQuery{Service: query.Service, ReadRecords: read})
	}
	items := func(page *messages.Records) []messages.Record { return page.Records }
	found, err := listerOf(ask, items).page(ctx, query.paging)
	return showEach(found, func(each messages.Record) record {
		return record{each.Number, each.At, fold(ctx, formJSON, each.Value, briefBytes)}
	}), unlessAbsent(err)
}
