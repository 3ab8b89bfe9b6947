package console

import (
	"context"

	"github.com/parley/parley/cmd/parley/internal/indexvalue"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

// indexes returns, for every service, the JSON pointer of each of its indexes.
func indexes(ctx context.Context, asked source, _ struct{}) (map[string]map[string]string, error) {
	catalog, err := asked.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	found := map[string]map[string]string{}
	for name, declared := range catalog.Services {
		found[name] = declared.Indexes
	}
	return found, nil
}

type statesQuery struct {
	Service string `json:"service"`
	Prefix  string `json:"prefix"`
	// Where has, by index, the value as it was typed.
	Where map[string]string `json:"where"`
	paging
}

type groupState struct {
	messages.NamedGroupState
	Content *content `json:"content,omitzero"`
	// Run is set if the group is a durable function's.
	Run runs.Status `json:"run,omitzero"`
}

func states(ctx context.Context, asked source, query statesQuery) (list[groupState], error) {
	read := messages.ReadGroups{Prefix: query.Prefix, Where: map[string]messages.JSON{}}
	for index, text := range query.Where {
		value, err := indexvalue.Parse(text)
		if err != nil {
			return list[groupState]{}, err
		}
		read.Where[index] = value
	}
	ask := func(ctx context.Context, page messages.Page) (*messages.GroupStates, error) {
		read.Page = page
		return asked.States(ctx, messages.StatesQuery{Service: query.Service, ReadGroups: read})
	}
	items := func(page *messages.GroupStates) []messages.NamedGroupState { return page.Groups }
	found, err := listerOf(ask, items).page(ctx, query.paging)
	return showEach(found, func(state messages.NamedGroupState) groupState {
		folded := foldState(ctx, state.State, briefBytes)
		run, _ := runs.ParseState(state.State)
		state.State = nil
		return groupState{state, folded, run.Status}
	}), err
}
