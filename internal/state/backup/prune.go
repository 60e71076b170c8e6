package backup

import (
	"context"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/objstore"
)

// prune deletes the generations before the newest keep that end with own, other than those that are
// spared, and returns their numbers. Generations after own stay, and do not count, since their runs may
// yet withdraw them.
//
// It takes no lock. A backup that runs meanwhile can finish only as the successor of the newest
// generation, and then lists only that one's chunks and chunks of a higher number, which both stay.
// Manifests go before chunks, so a kill leaves whole generations, and chunks that the next prune deletes.
func prune(ctx context.Context, store objstore.Store, own, keep int, spared []int) (pruned []int, err error) {
	all, err := listGenerations(ctx, store)
	if err != nil {
		return nil, err
	}
	oldestKept := own
	for _, g := range slices.Backward(all) {
		if keep > 1 && g.number() < oldestKept {
			oldestKept, keep = g.number(), keep-1
		}
	}
	var doomed []generation
	needed := map[string]bool{}
	for _, g := range slices.Backward(all) {
		// Even one that is due must be readable: what cannot be explained is not deleted.
		m, err := loadManifest(ctx, store, g)
		if err != nil {
			return nil, err
		}
		if g.number() < oldestKept && !slices.Contains(spared, g.number()) {
			doomed = append(doomed, g)
			continue
		}
		for _, at := range partitionsOf(m.Topics...) {
			for _, c := range at.partition().Chunks {
				needed[c.name(at)] = true
			}
		}
	}
	for _, g := range slices.Backward(doomed) {
		if err := store.Delete(ctx, g.object); err != nil {
			return pruned, err
		}
		pruned = append(pruned, g.number())
	}
	if !slices.ContainsFunc(all, func(g generation) bool { return g.number() == own }) {
		return pruned, nil // a later run has pruned this one, and the listing may have missed that run's manifest
	}
	stored, err := listChunks(ctx, store)
	if err != nil {
		return pruned, err
	}
	for name, by := range stored {
		if needed[name] || by.number() > oldestKept {
			continue
		}
		if err := store.Delete(ctx, name); err != nil {
			return pruned, fmt.Errorf("chunks are left for the next prune: %w", err)
		}
	}
	return pruned, nil
}
