package messages

// EndDialogs ends one service's side of the dialogs that a filter picks, as the service itself would. It
// passes over those in groups that a transaction holds.
//
// With Limit it looks at no more dialogs than that, and its answer tells where to go on.
type EndDialogs struct {
	// DialogsQuery must name the service, and without All have another filter too.
	DialogsQuery
	All bool `json:"all,omitzero"`
	// Error, Cleanup and Discard are as for the operation end.
	Error   *DialogError `json:"error,omitzero"`
	Cleanup bool         `json:"cleanup,omitzero"`
	Discard bool         `json:"discard,omitzero"`
	// DryRun only reports what would be affected.
	DryRun bool `json:"dry_run,omitzero"`
}

// RemoveGroups removes groups whole: their state, their timers and their dialogs, whose peers get
// [ErrorRemoved]. It passes over groups that a transaction holds.
//
// With Limit it looks at no more groups than that, and its answer tells where to go on.
type RemoveGroups struct {
	GroupFilter
	// IdleFor picks groups in which nothing has changed for this long, and no timer or delayed post is to
	// come. Without Status it also passes over those with waiting messages.
	IdleFor Duration `json:"idle_for,omitzero"`
	// Discard drops their waiting messages, which otherwise become dead letters.
	Discard bool `json:"discard,omitzero"`
	Page
}
