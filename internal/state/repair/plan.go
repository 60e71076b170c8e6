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

// plan checks every step before any is carried out.
func (s *dataDir) plan(steps []Step) (changes []change, _ error) {
	for i, step := range steps {
		j := slices.IndexFunc(steps[:i], func(earlier Step) bool { return earlier.Partition == step.Partition })
		if j >= 0 {
			return nil, fmt.Errorf("%s and %s cannot go together: give one at a time", steps[j], step)
		}
		c, err := s.planStep(step)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", step, err)
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func (s *dataDir) planStep(step Step) (change, error) {
	if slices.Contains([]Action{SalvageMetadata, RefetchMetadata, RebuildVoter}, step.Action) {
		outlived, err := s.findMetadataLoss()
		if err != nil {
			return nil, err
		}
		if outlived != nil {
			return s.planAfterMetadataLoss(outlived, step)
		}
	}
	if step.Action == RebuildVoter {
		return s.planRebuild(step)
	}
	n, err := s.target()
	if err != nil {
		return nil, err
	}
	switch step.Action {
	case Cut:
		return s.planCut(n, step)
	case SetAside:
		return s.planSetAside(n, step)
	case ResetCheckpoint:
		return planResetCheckpoint(n, step)
	case RestoreIdentity:
		return planRestoreIdentity(n, step)
	case RefetchMetadata:
		return s.planRefetch(n, step)
	case SalvageMetadata:
		return s.planSalvage(n, step)
	}
	return nil, errors.New("there is no such repair")
}

// target returns the node that the steps act on.
func (s *dataDir) target() (*node, error) {
	switch {
	case s.chosen != nil && s.node(*s.chosen) == nil:
		return nil, fmt.Errorf("%s holds no node %d: correct --node", s.root, *s.chosen)
	case s.chosen != nil:
		return s.node(*s.chosen), nil
	case s.nested:
		return nil, fmt.Errorf("%s holds several nodes: name one with --node", s.root)
	case s.nodes[0].id == nil:
		return nil, fmt.Errorf("no file in %s says whose it is: give the node's id with --node", s.root)
	}
	return s.nodes[0], nil
}
