package replay

import (
	"context"
	"strings"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// crossing is a dialog as all brokers know it: by the one where it began, and its number there.
type crossing struct {
	origin string
	number uint64
}

func (c crossing) name() string { return events.DialogNameAt(c.number, c.origin) }

func crossingAt(remote *events.Remote) crossing {
	return crossing{remote.GetOrigin(), remote.GetDialog()}
}

// crossingOf returns the dialog of an item that a broker has queued.
func crossingOf(queued *events.RouteQueued, sender string) crossing {
	if queued.Item.ToInitiator {
		return crossing{queued.Route.Broker, queued.Item.Dialog}
	}
	return crossing{sender, queued.Item.Dialog}
}

// parseCrossing also takes an id without its ~, which a shell would expand. An id that names no broker is a local one.
func parseCrossing(id, here string) (crossing, error) {
	number, origin := events.ParseDialogAt(messages.GeneratedPrefix + strings.TrimPrefix(id, messages.GeneratedPrefix))
	if number == 0 {
		const rule = "%s is not a dialog id, which looks like %q"
		return crossing{}, messages.BadRequest.Errorf(rule, messages.Quote(id), events.DialogName(1))
	}
	if origin == "" {
		origin = here
	}
	return crossing{origin, number}, nil
}

// localDialog returns the number under which this broker's events know a dialog.
func (h *History) localDialog(ctx context.Context, id string) (uint64, error) {
	wanted, err := parseCrossing(id, h.core.Name)
	if err != nil || wanted.origin == h.core.Name {
		return wanted.number, err
	}
	return searching(ctx, h, func(sr *search) (local uint64, _ error) {
		var opening index.Set
		opening.Add(index.Crossing(wanted.origin, wanted.number))
		w := walk{first: sr.oldest().Position + 1, last: noEnd, backward: true, wants: anyOf(&opening)}
		w.each = func(raw RawEntry) error {
			for _, event := range raw.Events {
				if crossingAt(event.GetEndpointOpened().GetRemote()) == wanted {
					local = event.Dialog()
					return errEnough
				}
			}
			return nil
		}
		if err := sr.walk(ctx, w); err != nil || local != 0 {
			return local, err
		}
		const rule = "the history of broker %s does not hold the start of dialog %s; ask broker %s"
		return 0, messages.NotFound.Errorf(rule, h.core.Name, wanted.name(), wanted.origin)
	})
}
