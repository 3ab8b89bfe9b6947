package events

import "cmp"

// Dialog returns the number of the dialog that an event is about, or 0.
func (e *Event) Dialog() uint64 {
	switch fact := e.Fact.(type) {
	case *Event_DeadLettered:
		return fact.DeadLettered.GetDeath().GetDialog()
	case *Event_DeadLetterRemoved:
		return fact.DeadLetterRemoved.GetRedrivenAs()
	case *Event_RouteQueued:
		return fact.RouteQueued.GetItem().GetOwnDialog()
	}
	return e.Endpoint().Dialog()
}

// Endpoint returns the endpoint that an event changes, or 0.
func (e *Event) Endpoint() EndpointID {
	var endpoint uint64
	switch fact := e.Fact.(type) {
	case *Event_MessageConsumed:
		endpoint = fact.MessageConsumed.GetEndpoint()
	case *Event_MessageSent:
		endpoint = fact.MessageSent.GetEndpoint()
	case *Event_MessageQueued:
		endpoint = fact.MessageQueued.GetEndpoint()
	case *Event_EndpointOpened:
		endpoint = fact.EndpointOpened.GetId()
	case *Event_EndpointHalted:
		endpoint = fact.EndpointHalted.GetEndpoint()
	case *Event_EndpointClosed:
		endpoint = fact.EndpointClosed.GetEndpoint()
	case *Event_EndpointLeft:
		endpoint = fact.EndpointLeft.GetEndpoint()
	case *Event_EndpointJoined:
		endpoint = fact.EndpointJoined.GetEndpoint()
	case *Event_MessageFailed:
		endpoint = fact.MessageFailed.GetMessage().GetEndpoint()
	case *Event_MessageResumed:
		endpoint = fact.MessageResumed.GetMessage().GetEndpoint()
	case *Event_MessageRemoved:
		endpoint = fact.MessageRemoved.GetEndpoint()
	case *Event_TimerSet:
		endpoint = fact.TimerSet.GetEndpoint()
	case *Event_TimerCancelled:
		endpoint = fact.TimerCancelled.GetEndpoint()
	case *Event_TimerFired:
		endpoint = fact.TimerFired.GetEndpoint()
	case *Event_DelayEnded:
		endpoint = fact.DelayEnded.GetEndpoint()
	case *Event_UnreadSetAside:
		endpoint = fact.UnreadSetAside.GetEndpoint()
	case *Event_UnreadCleared:
		endpoint = fact.UnreadCleared.GetEndpoint()
	}
	return EndpointID(endpoint)
}

// Death returns that of the dead letters which an event makes, or nil.
func (e *Event) Death() *Death {
	return cmp.Or(e.GetDeadLettered().GetDeath(), e.GetUnreadSetAside().GetDeath())
}

// Place returns the service or scope, and the group, that an event is about.
func (e *Event) Place() (name, group string) {
	if death := e.Death(); death != nil {
		return death.Service, death.Group
	}
	return e.Name, e.Group
}

// IsSetting reports whether an event is one of the few that bear on every group and key.
func (e *Event) IsSetting() bool {
	switch e.Fact.(type) {
	case *Event_CatalogChanged, *Event_ContractDefined, *Event_QueuePaused, *Event_QueueResumed,
		*Event_Restored, *Event_ClockSetBack:
		return true
	}
	return false
}

// Key returns the key that an event changes, or "".
func (e *Event) Key() string {
	switch fact := e.Fact.(type) {
	case *Event_KeySet:
		return fact.KeySet.GetKey()
	case *Event_KeyExtended:
		return fact.KeyExtended.GetKey()
	case *Event_KeyRemoved:
		return fact.KeyRemoved.GetKey()
	}
	return ""
}

// Message returns the message that an event brings into being, or nil.
func (e *Event) Message() *Message {
	switch fact := e.Fact.(type) {
	case *Event_MessageQueued:
		return fact.MessageQueued.GetMessage()
	case *Event_TimerSet:
		return fact.TimerSet.GetMessage()
	case *Event_DeadLettered:
		return fact.DeadLettered.GetMessage()
	case *Event_PublishQueued:
		return fact.PublishQueued.GetMessage()
	case *Event_UnreadSetAside:
		return fact.UnreadSetAside.GetMessage()
	case *Event_RouteQueued:
		return fact.RouteQueued.GetItem().GetMessage()
	}
	return nil
}

// BodyField returns the field by which an event refers to its one body, or nil.
func (e *Event) BodyField() *uint32 {
	switch fact := e.Fact.(type) {
	case *Event_MessageQueued:
		return &fact.MessageQueued.Body
	case *Event_TimerSet:
		return &fact.TimerSet.Body
	case *Event_StateSet:
		return &fact.StateSet.Body
	case *Event_RecordAppended:
		return &fact.RecordAppended.Body
	case *Event_KeySet:
		return &fact.KeySet.Body
	case *Event_DeadLettered:
		return &fact.DeadLettered.Body
	case *Event_PublishQueued:
		return &fact.PublishQueued.Body
	case *Event_UnreadSetAside:
		return &fact.UnreadSetAside.Body
	case *Event_BodyShared:
		return &fact.BodyShared.Body
	case *Event_RouteQueued:
		return &fact.RouteQueued.Body
	}
	return nil
}

// ScopeName returns the name of a caller's scope or, if global, the empty name of the one that all share.
func ScopeName(caller string, global bool) string {
	if global {
		return ""
	}
	return caller
}

// Scope returns the name of the scope in which a cause read a key.
func (r *Read) Scope(cause *Cause) string { return ScopeName(cause.GetName(), r.Global) }

// ClockBefore returns where the broker's clock stood when an entry was begun: at the entry's time,
// unless that set it back.
func (e *Entry) ClockBefore() int64 {
	if len(e.Events) == 0 {
		return e.Time
	}
	return e.Time + e.Events[0].GetClockSetBack().GetBy()
}
