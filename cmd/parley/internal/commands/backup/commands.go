// Package backup has the commands that look after stored data: backup, restore, verify, repair and trim.
package backup

// Commands are this package's part of the command line.
type Commands struct {
	Backup  backupCommand  `cmd:"" help:"Copy all that a broker has stored to a file."`
	Restore restoreCommand `cmd:"" help:"Make a data directory from a backup."`
	Verify  verifyCommand  `cmd:"" help:"Check a broker's journal and snapshots, or a backup."`
	Repair  repairCommand  `cmd:"" help:"Recover a damaged data directory up to its last good position."`
	Trim    trimCommand    `cmd:"" help:"Give up all history, so that deleted data leaves the disk now."`
}
