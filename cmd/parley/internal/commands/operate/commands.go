// Package operate has the commands with which an operator steers and mends, such as resume, edit and dead.
package operate

// Commands are this package's part of the command line.
type Commands struct {
	Schedules schedulesCommand `cmd:"" help:"List schedules, with their next ticks."`
	Pause     pauseCommand     `cmd:"" help:"Stop deliveries from a service's queue."`
	Resume    resumeCommand    `cmd:"" help:"Let a paused queue, or parked groups, flow again."`
	Unlock    unlockCommand    `cmd:"" help:"Take groups away from the workers that hold them."`
	Skip      skipCommand      `cmd:"" help:"Make the first message of groups, or of a sink, a dead letter."`
	End       endCommand       `cmd:"" help:"End a service's side of many dialogs."`
	Remove    removeCommand    `cmd:"" help:"Remove groups with their state, timers and dialogs."`
	Edit      editCommand      `cmd:"" help:"Change the state of one group, or of many."`
	Dead      deadCommand      `cmd:"" help:"List, show, redrive or delete dead letters."`
	Schedule  scheduleCommand  `cmd:"" help:"Pause, resume or fire a schedule."`
	Clock     clockCommand     `cmd:"" help:"Move the clock of a fork, or reset a broker's."`
}
