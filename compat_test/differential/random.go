package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/compat_test/internal/randomwalk"
	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

// A hunt compares a broker with Kafka on random sequences.
type hunt struct {
	kafka, subject *scenario.Target
	listed         []string
	out            io.Writer

	mu                                        sync.Mutex // guards out, and what follows
	agreed, cut, requests, unsteady, unplayed int
	outcomes                                  map[[2]string]bool  // the pairs of API and error code that were compared
	excused                                   map[string]int      // answers, by listed difference
	found                                     map[string][]uint64 // seeds, by kind of difference
}

func newHunt(kafka, subject *scenario.Target, listed []string, out io.Writer) *hunt {
	return &hunt{
		kafka: kafka, subject: subject, listed: listed, out: out,
		outcomes: map[[2]string]bool{}, excused: map[string]int{}, found: map[string][]uint64{},
	}
}

// run tries count seeds from the first on, prints what it finds, and returns an error unless all went well.
func (h *hunt) run(ctx context.Context, first, count uint64) error {
	const overlap = 24
	began, slots := time.Now(), make(chan struct{}, overlap)
	var running sync.WaitGroup
	for seed := first; seed-first < count && ctx.Err() == nil; seed++ {
		slots <- struct{}{}
		running.Go(func() {
			h.try(ctx, seed)
			<-slots
		})
	}
	running.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	differing := 0
	for kind, seeds := range h.found {
		differing += len(seeds)
		fmt.Fprintf(h.out, "%s: seeds %v\n", kind, seeds)
	}
	fmt.Fprintf(h.out, "%d sequences in %v: %d were compared to the end, %d up to a listed difference, %d differ, %d could not be compared\n",
		count, time.Since(began).Round(time.Second), h.agreed, h.cut, differing, h.unplayed)
	fmt.Fprintf(h.out, "%d requests were compared, with %d pairs of API and error code\n", h.requests, len(h.outcomes))
	for _, id := range slices.Sorted(maps.Keys(h.excused)) {
		fmt.Fprintf(h.out, "%d answers show the listed difference %s\n", h.excused[id], id)
	}
	fmt.Fprintf(h.out, "%d times Kafka did not repeat its own answer, and the seed was played anew\n", h.unsteady)
	if differing+h.unplayed > 0 {
		return fmt.Errorf("%d sequences fail: run one again with -random 1 -seed SEED", differing+h.unplayed)
	}
	return nil
}

// try compares the brokers on one seed. A difference counts if Kafka gives its answers twice more.
func (h *hunt) try(ctx context.Context, seed uint64) {
	const attempts = 4
	for range attempts {
		steps, err := randomwalk.Walk(ctx, h.kafka, seed)
		if ctx.Err() != nil {
			return
		}
		last := len(steps) - 1
		if errors.Is(err, scenario.ErrHangingTransaction) {
			h.note(func() {}, "seed %d: compared only up to %s, after which Kafka hangs\n\n", seed, steps[last].Text)
			steps = steps[:last]
		} else if err != nil {
			h.note(func() { h.unplayed++ }, "seed %d: Kafka fails at %s: %v\n\n", seed, steps[last].Text, err)
			return
		}
		v := judge(steps, randomwalk.Replay(ctx, h.subject, steps), h.listed)
		if ctx.Err() != nil {
			return
		}
		if v.unlisted == nil {
			h.note(func() { h.pass(steps, v) }, "")
			return
		}
		if d := *v.unlisted; h.steady(ctx, seed, d.Steps) && h.steady(ctx, seed, d.Steps) { //nolint:staticcheck // each call plays the steps anew
			h.show(ctx, seed, d)
			return
		}
	}
	h.note(func() { h.unplayed++ }, "seed %d: Kafka's answers never settle\n\n", seed)
}

// note updates the figures, and prints.
func (h *hunt) note(update func(), format string, values ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	update()
	fmt.Fprintf(h.out, format, values...)
}

// pass counts a sequence without an unlisted difference. The caller holds the lock.
func (h *hunt) pass(steps []randomwalk.Step, v verdict) {
	if v.compared < len(steps) {
		h.cut++
	} else {
		h.agreed++
	}
	for _, id := range v.listed {
		h.excused[id]++
	}
	for _, step := range steps[:v.compared] {
		if step.Answer == "" {
			continue
		}
		h.requests++
		for _, code := range step.Codes() {
			h.outcomes[[2]string{step.API(), code}] = true
		}
	}
}

func (h *hunt) steady(ctx context.Context, seed uint64, steps []randomwalk.Step) bool {
	again := randomwalk.Replay(ctx, h.kafka, steps)
	at := randomwalk.Parting(steps, again)
	if at >= 0 {
		h.note(func() { h.unsteady++ }, "seed %d: Kafka is unsteady at %s\n  %s\n\n", seed, steps[at].Text, scenario.Contrast(steps[at].Answer, again[at].Answer))
	}
	return at < 0
}

// show prints the first difference of each kind. As shrinking takes dozens of plays, only the run's
// very first is shrunk and printed as a scenario.
func (h *hunt) show(ctx context.Context, seed uint64, d randomwalk.Difference) {
	var isNew, isFirst bool
	kind := d.Kind()
	h.note(func() {
		isNew, isFirst, h.found[kind] = h.found[kind] == nil, len(h.found) == 0, append(h.found[kind], seed)
	}, "")
	if !isFirst {
		if isNew {
			h.note(func() {}, "seed %d: %s\n  %s\n\n", seed, d.Last().Text, scenario.Contrast(d.Last().Answer, d.Got))
		}
		return
	}
	d = d.Shrink(func(steps []randomwalk.Step) *randomwalk.Difference {
		var ours []randomwalk.Step
		var both sync.WaitGroup
		both.Go(func() { ours = randomwalk.Replay(ctx, h.subject, steps) })
		theirs := randomwalk.Replay(ctx, h.kafka, steps)
		both.Wait()
		return judge(theirs, ours, h.listed).unlisted
	})
	h.note(func() {}, "%s# got: %s\n\n", randomwalk.Script(fmt.Sprint("seed ", seed, ": ", kind), d.Steps), d.Got)
}
