package repair

import (
	"errors"
	"fmt"
	"slices"
)

// A change carries out one step, and says what it has done.
type change func() ([]string, error)

// noChange is the change for a step that finds no fault, as when a repair is run twice.
func noChange(step Step, why string) change {
	return func() ([]string, error) {
		return []string{fmt.Sprintf("%s changes nothing: %s", step, why)}, nil
	}
}

// plan returns a change for each step. It checks every step before any is carried out.
func (d *dataDir) plan(steps []Step) (changes []change, _ error) {
	for i, step := range steps {
		j := slices.IndexFunc(steps[:i], func(earlier Step) bool { return earlier.Partition == step.Partition })
		if j >= 0 {
			return nil, fmt.Errorf("%s and %s cannot go together: give one at a time", steps[j], step)
		}
		c, err := d.planStep(step)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", step, err)
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func (d *dataDir) planStep(step Step) (change, error) {
	if slices.Contains([]Action{SalvageMetadata, RefetchMetadata, RebuildVoter}, step.Action) {
		loss, err := d.findMetadataLoss()
		if err != nil {
			return nil, err
		}
		if loss != nil {
			return d.planAfterMetadataLoss(loss, step)
		}
	}
	if step.Action == RebuildVoter {
		return d.planRebuild(step)
	}
	n, err := d.target()
	if err != nil {
		return nil, err
	}
	switch step.Action {
	case Cut:
		return d.planCut(n, step)
	case SetAside:
		return d.planSetAside(n, step)
	case ResetCheckpoint:
		return planResetCheckpoint(n, step)
	case RestoreIdentity:
		return planRestoreIdentity(n, step)
	case RefetchMetadata:
		return d.planRefetch(n, step)
	case SalvageMetadata:
		return d.planSalvage(n, step)
	}
	return nil, errors.New("there is no such repair")
}

// target returns the node that the steps act on.
func (d *dataDir) target() (*node, error) {
	switch {
	case d.chosen != nil && d.node(*d.chosen) == nil:
		return nil, fmt.Errorf("%s holds no node %d: correct --node", d.root, *d.chosen)
	case d.chosen != nil:
		return d.node(*d.chosen), nil
	case d.nested:
		return nil, fmt.Errorf("%s holds several nodes: name one with --node", d.root)
	case d.nodes[0].id == nil:
		return nil, fmt.Errorf("no file in %s says whose it is: give the node's id with --node", d.root)
	}
	return d.nodes[0], nil
}
