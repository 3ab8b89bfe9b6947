package replay

import (
	"fmt"

	"github.com/parley/parley/actors/worker"
)

// addOps gives a committed turn, whose reads are filled in, the operations that its entry has.
func addOps(turn *worker.PastTurn, raw RawEntry, mask Mask) error {
	operations, kept, err := raw.Operations()
	if err != nil {
		return fmt.Errorf("position %d: %w", raw.Position, err)
	}
	if !kept {
		turn.OpsKept = worker.NoOps
		return nil
	}
	turn.OpsKept = worker.AllOps
	secret := secretKeys(turn, raw, mask)
	for _, operation := range operations {
		op, err := operation.Op(raw.Entry)
		if err != nil {
			return fmt.Errorf("position %d: %w", raw.Position, err)
		}
		past := worker.PastOp{Op: op}
		masked := op.Secret || secret[scopedKey{Scope(turn.Service, op.Global), op.Key}]
		if masked {
			past.Value = nil
			past.Min = nil
			past.Max = nil
		}
		if operation.ValueOmitted || masked && op.Command.Writes() {
			past.Unknown = append(past.Unknown, worker.FieldValue)
		}
		if operation.BodyOmitted {
			past.Unknown = append(past.Unknown, worker.FieldBody)
		}
		turn.Ops = append(turn.Ops, past)
	}
	return nil
}

// secretKeys returns those whose values a turn found or left masked.
func secretKeys(turn *worker.PastTurn, raw RawEntry, mask Mask) map[scopedKey]bool {
	secret := map[scopedKey]bool{}
	for _, read := range turn.Reads {
		secret[scopedKey{Scope(turn.Service, read.Global), read.Key}] = read.Masked
	}
	for _, event := range raw.Events {
		if set := event.GetKeySet(); set != nil && (set.Secret || mask.Hides(event.Name, set.Key, set.Version)) {
			secret[scopedKey{event.Name, set.Key}] = true
		}
	}
	return secret
}
