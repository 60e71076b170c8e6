package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kserve-broker/kserve/compat_test/internal/randomwalk"
)

// The first seeds are kept as scenarios, so that a replay without Java has some.
const (
	sampleFile  = "random.txt"
	sampleSeeds = 30
)

// writeSample writes those seeds' steps, and names the deliberate differences among them.
func (h *hunt) writeSample(ctx context.Context) error {
	dir, err := fromRoot(scenariosDir)
	if err != nil {
		return err
	}
	text := "# The first random sequences. -record writes this file anew, steps and all.\n"
	for seed := uint64(1); seed <= sampleSeeds; seed++ {
		steps, err := randomwalk.Walk(ctx, h.kafka, seed)
		if err != nil {
			return fmt.Errorf("seed %d: %w", seed, err)
		}
		v := judge(steps, randomwalk.Replay(ctx, h.subject, steps), h.listed)
		for i, id := range v.listed {
			steps[i].Text += "\ndiffers " + id
		}
		text += "\n" + randomwalk.Script(fmt.Sprint("the random sequence of seed ", seed), steps[:v.compared])
	}
	return os.WriteFile(filepath.Join(dir, sampleFile), []byte(text), 0o644)
}
