package keeper

import "github.com/parley/parley/actors/internal/host/background"

// Mend has two snapshots taken as soon as there is room, so that no rebuild needs the history that
// there is now. It removes the snapshot that is named as bad, if any.
func (k *Keeper) Mend(bad string) {
	k.working.Lock()
	defer k.working.Unlock()
	if bad != "" {
		k.bad = append(k.bad, bad)
		k.listed = false
	}
	k.snapshotsOwed = 2
	background.Signal(k.due)
}
