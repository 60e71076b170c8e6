package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Run is what came of a scenario at one version.
type Run struct {
	Scenario *Scenario
	Version  int16
	// Skipped says why it could not be run, or is empty.
	Skipped string
	// Answers has an entry for each step that was carried out. Err is why the next one was not.
	Answers []string
	Err     error
	// Asked has the version of each API whose answer was compared.
	Asked []APIVersion
}

// APIVersion is one version of one API.
type APIVersion struct {
	Key     kmsg.Key
	Version int16
}

// Play runs a scenario at one version.
func (t *Target) Play(ctx context.Context, scenario *Scenario, version int16) *Run {
	r := &Run{Scenario: scenario, Version: version}
	if name := t.unservedAPI(scenario); t.Older && name != "" {
		r.Skipped = name + ": " + errNotServed.Error()
		return r
	}
	s := t.Begin(ctx, scenario, version)
	defer s.Close()
	for _, step := range scenario.Steps {
		answer, err := s.Do(step.Text)
		if errors.Is(err, errNotServed) {
			r.Skipped = err.Error()
			break
		}
		if err != nil && t.Older {
			answer, err = failed, ctx.Err()
		}
		r.Err = err
		if err != nil {
			break
		}
		if t.Older {
			answer = byTopicName(answer)
		}
		r.Answers = append(r.Answers, answer)
		if t.Older && endsOlderRun(answer) {
			break
		}
		if answer != "" {
			r.Asked = append(r.Asked, APIVersion{kmsg.Key(s.LastRequest.Key()), s.LastRequest.GetVersion()})
		}
	}
	return r
}

// PlayAll runs each scenario at each of its versions, on the first target that meets its needs. Runs
// overlap, except for those that need to be alone.
func PlayAll(ctx context.Context, scenarios []*Scenario, targets ...*Target) []*Run {
	const overlap = 12
	var runs []*Run
	var alone []func()
	var running sync.WaitGroup
	slots := make(chan struct{}, overlap)
	for _, s := range scenarios {
		i := slices.IndexFunc(targets, func(t *Target) bool { return t.Lacks(s) == "" })
		for _, version := range s.runs() {
			r := &Run{Scenario: s, Version: version}
			runs = append(runs, r)
			play := func() { *r = *targets[i].Play(ctx, s, version) }
			switch {
			case i < 0:
				r.Skipped = "it needs " + targets[0].Lacks(s)
			case slices.Contains(s.Needs, "alone"):
				alone = append(alone, play)
			default:
				slots <- struct{}{}
				running.Go(func() {
					play()
					<-slots
				})
			}
		}
	}
	running.Wait()
	for _, play := range alone {
		play()
	}
	return runs
}

// Verdict compares a run with the recording. It returns the listed differences that the run
// showed, and an error that describes the first other one.
func (r *Run) Verdict() (listed []string, err error) {
	if r.Skipped != "" {
		return nil, nil
	}
	for i, got := range r.Answers {
		switch step := r.Scenario.Steps[i]; {
		case got == step.Kafka[r.Version]:
		case step.Kafka[r.Version] == unsteady:
			return listed, nil
		case step.Differs != "" && cmp.Or(got, succeeded) == step.Kserve[r.Version]:
			listed = append(listed, step.Differs)
			if endsOlderRun(step.Kafka[r.Version]) && step.amended {
				return listed, nil
			}
		default:
			return listed, r.blame(step, Contrast(step.Kafka[r.Version], got))
		}
	}
	if r.Err != nil {
		return listed, r.blame(r.Scenario.Steps[len(r.Answers)], r.Err.Error())
	}
	return listed, nil
}

func (r *Run) blame(step *Step, what string) error {
	file, version := r.Scenario.Place[:strings.LastIndex(r.Scenario.Place, ":")], ""
	if r.Scenario.Versions != nil {
		version = fmt.Sprintf(" (%s %d)", r.Scenario.Sweep.Name(), r.Version)
	}
	return fmt.Errorf("%s:%d: %s%s\n  %.300s\n  %s", file, step.line, r.Scenario.Title, version, step.Text, what)
}

// Contrast shows two answers from shortly before where they part.
func Contrast(kafka, got string) string {
	const before = 120
	same := 0
	for same < min(len(kafka), len(got)) && kafka[same] == got[same] {
		same++
	}
	if same > before {
		kafka, got = "..."+kafka[same-before:], "..."+got[same-before:]
	}
	return fmt.Sprintf("Kafka: %.400s\n  got:   %.400s", kafka, got)
}

// KeepAsKafka records the run's answers as Kafka's.
func (r *Run) KeepAsKafka() {
	for i, answer := range r.Answers {
		r.Scenario.Steps[i].Kafka.set(r.Version, answer)
	}
}

// KeepAsKserve records the run's answers where a step names a difference and shows one.
func (r *Run) KeepAsKserve() {
	for i, answer := range r.Answers {
		step := r.Scenario.Steps[i]
		if answer == step.Kafka[r.Version] {
			answer = ""
		}
		step.Kserve.set(r.Version, answer)
	}
}
