package broker

import "github.com/parley/parley/actors/internal/core/catalog"

// FindSendTypes tells a service's commits which types their sends would have now, so that their bodies
// can be checked beside the broker. It changes nothing.
func (b *Broker) FindSendTypes(service string, items []*Item) {
	typeOn := func(handle string) (messageType string) {
		if endpoint, found := b.groups.FindHandle(service, handle); found && !endpoint.OneWay {
			// A send that has none is refused when it runs.
			messageType, _ = catalog.ResolveType(b.terms(endpoint.ContractRevision), endpoint.ID().Role(), "")
		}
		return messageType
	}
	// After a failure, the commit checks its bodies itself.
	_ = b.run(func() {
		for _, item := range items {
			item.Verdicts.FindTypes(typeOn)
		}
	})
}
