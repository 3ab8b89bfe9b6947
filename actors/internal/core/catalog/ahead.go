package catalog

import (
	"cmp"

	"github.com/parley/parley/messages"
)

// Verdicts are the checks of one commit's bodies, made ahead so that they do not hold up the
// broker. Each holds while its type is the same. What they lack, the broker checks itself, with the
// same outcome.
type Verdicts struct {
	catalog *Catalog
	// made has the refusals, and a nil for each costly check that has passed.
	made  map[bodyCheck]*messages.Error
	steps *commitBudget
	// left is nil if there is nothing for [Verdicts.Finish] to do.
	left *leftChecks
}

type bodyCheck struct {
	body        *messages.Body
	messageType string
}

type leftChecks struct {
	costly []bodyCheck
	// untyped are bodies whose type depends on a dialog that the broker has.
	untyped []untypedSend
}

type untypedSend struct {
	body   *messages.Body
	handle string
}

// IsCostly reports whether checking a body of this type takes much longer than reading it.
func (c *Catalog) IsCostly(messageType string) bool {
	v := c.validators[messageType]
	return v != nil && (v.Validation == messages.ValidateJSONSchema || v.Validation == messages.ValidateXML)
}

// HasCostlyTypes reports whether any commit can leave checks for [Verdicts.Finish].
func (c *Catalog) HasCostlyTypes() bool { return c.hasCostlyTypes }

// noteCostlyTypes is part of making a catalog.
func (c *Catalog) noteCostlyTypes() {
	for name := range c.validators {
		c.hasCostlyTypes = c.hasCostlyTypes || c.IsCostly(name)
	}
	c.impliesCostlyTypes = c.IsCostly(messages.DefaultType)
	for name := range c.declared.Contracts {
		answering, _ := ResolveType(c.Terms(name), messages.Target, "")
		c.impliesCostlyTypes = c.impliesCostlyTypes || c.IsCostly(c.openingTypes[name]) || c.IsCostly(answering)
	}
}

// typeAhead returns an operation's type, or nothing if it depends on a dialog.
func (c *Catalog) typeAhead(op *messages.Op) string {
	if op.Type != "" || op.Kind != messages.OpPost {
		return op.Type
	}
	return c.impliedType(op.To, op.Contract)
}

// impliedType returns that of an initiator's message that names none.
func (c *Catalog) impliedType(to, contract string) string {
	return c.openingTypes[cmp.Or(contract, c.FirstContract(to))]
}

// CheckAhead makes the cheap checks, and leaves the costly ones for [Verdicts.Finish]. The commits of a
// batch share a budget.
func (c *Catalog) CheckAhead(ops []messages.Op, budget *Budget) Verdicts {
	v := Verdicts{catalog: c, steps: &commitBudget{request: budget}}
	for i := range ops {
		check := bodyCheck{&ops[i].Body, c.typeAhead(&ops[i])}
		if c.IsCostly(check.messageType) {
			v.leave(check)
		} else if refusal := c.checkBody(check.messageType, check.body, v.steps); refusal != nil {
			v.record(check, refusal)
		}
	}
	if c.impliesCostlyTypes {
		v.leaveUntyped(ops)
	}
	return v
}

// leaveUntyped is for bodies that take their type from a dialog, or from each subscriber of a topic.
func (v *Verdicts) leaveUntyped(ops []messages.Op) {
	// begun has the type for each way to name a dialog that this commit has begun.
	begun := map[string]string{}
	for i := range ops {
		op := &ops[i]
		if op.Kind == messages.OpBegin {
			for _, handle := range [...]string{"", op.Handle, messages.BegunBy(i)} {
				begun[handle] = v.catalog.impliedType(op.To, op.Contract)
			}
		}
		if op.Kind == messages.OpPost && op.Type == "" {
			for _, subscriber := range v.catalog.Subscribers(op.To) {
				v.leave(bodyCheck{&op.Body, v.catalog.impliedType(subscriber, op.Contract)})
			}
		}
		if op.Kind != messages.OpSend || op.Type != "" {
			continue
		}
		handles := op.Handles
		if handles == nil {
			handles = []string{op.Handle}
		}
		for _, handle := range handles {
			if messageType, found := begun[handle]; found {
				v.leave(bodyCheck{&op.Body, messageType})
			} else {
				left := v.leftOver()
				left.untyped = append(left.untyped, untypedSend{&op.Body, handle})
			}
		}
	}
}

func (v *Verdicts) leftOver() *leftChecks {
	if v.left == nil {
		v.left = &leftChecks{}
	}
	return v.left
}

func (v *Verdicts) leave(check bodyCheck) {
	if v.catalog.IsCostly(check.messageType) {
		left := v.leftOver()
		left.costly = append(left.costly, check)
	}
}

func (v *Verdicts) record(check bodyCheck, refusal *messages.Error) {
	if v.made == nil {
		v.made = map[bodyCheck]*messages.Error{}
	}
	v.made[check] = refusal
}

// NeedsTypes reports whether [Verdicts.FindTypes] may find more to check.
func (v *Verdicts) NeedsTypes() bool { return v.left != nil && len(v.left.untyped) > 0 }

// FindTypes asks which type a send on a handle has if it names none.
func (v *Verdicts) FindTypes(typeOn func(handle string) string) {
	if !v.NeedsTypes() {
		return
	}
	for _, send := range v.left.untyped {
		v.leave(bodyCheck{send.body, typeOn(send.handle)})
	}
	v.left.untyped = nil
}

// Unfinished reports whether costly checks are left.
func (v *Verdicts) Unfinished() bool { return v.left != nil && len(v.left.costly) > 0 }

// Finish makes the costly checks. The commits of a batch may do so side by side.
func (v *Verdicts) Finish() {
	if !v.Unfinished() {
		return
	}
	for _, check := range v.left.costly {
		// A multicast has one body for many dialogs.
		if _, made := v.made[check]; !made {
			v.record(check, v.catalog.checkBody(check.messageType, check.body, v.steps))
		}
	}
	v.left = nil
}

// CheckOp is [Catalog.CheckBody], spared if it was done ahead.
func (c *Catalog) CheckOp(op *messages.Op, messageType string, ahead Verdicts) *messages.Error {
	if ahead.catalog != nil && ahead.catalog.validators[messageType] == c.validators[messageType] {
		refusal, made := ahead.made[bodyCheck{&op.Body, messageType}]
		if made || ahead.catalog.typeAhead(op) == messageType && !c.IsCostly(messageType) {
			return refusal
		}
	}
	if ahead.steps != nil {
		// The rest of the batch has gone on since.
		ahead.steps.others = nil
	}
	return c.checkBody(messageType, &op.Body, ahead.steps)
}
