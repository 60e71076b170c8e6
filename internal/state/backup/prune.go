package backup

import (
	"context"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/objstore"
)

// prune keeps the generation own, the keep-1 generations before it, and those that are spared. It deletes the older
// ones, and returns their numbers. Generations after own are neither deleted nor counted, because their runs may yet
// withdraw them.
//
// It takes no lock. A concurrent backup can finish only as the successor of the newest generation. It then lists only
// that generation's chunks and chunks of a higher number, and prune deletes neither. Manifests are deleted before
// chunks, so a kill leaves whole generations, and unused chunks that the next prune deletes.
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
	var expired []generation
	needed := map[string]bool{}
	for _, g := range slices.Backward(all) {
		// Even a generation that is due for deletion must be readable, because what cannot be explained is not deleted.
		m, err := loadManifest(ctx, store, g)
		if err != nil {
			return nil, err
		}
		if g.number() < oldestKept && !slices.Contains(spared, g.number()) {
			expired = append(expired, g)
			continue
		}
		for _, at := range partitionsOf(m.Topics...) {
			for _, c := range at.partition().Chunks {
				needed[c.name(at)] = true
			}
		}
	}
	for _, g := range slices.Backward(expired) {
		if err := store.Delete(ctx, g.object); err != nil {
			return pruned, err
		}
		pruned = append(pruned, g.number())
	}
	if !slices.ContainsFunc(all, func(g generation) bool { return g.number() == own }) {
		// A later run has pruned this generation. The listing may have missed that run's manifest, and so its chunks.
		return pruned, nil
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
