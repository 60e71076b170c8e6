package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file keeps the answers of an older release of Kafka as amendments to those of 4.4. A file of amendments has the
// syntax of a file of scenarios. It has only the steps that were answered otherwise, each as "step NUMBER START-OF-ITS-TEXT".

// These stand in for an answer of an older release.
const (
	// succeeded and failed are the outcomes of a step that only prepares the ground.
	succeeded, failed = "done", "failed"
	// unsteady is a step that Kafka did not answer alike each time. Neither it nor any later step is compared.
	unsteady = "unsteady"
)

// endsOlderRun reports whether an older release has refused what the rest of the scenario would build on.
func endsOlderRun(answer string) bool {
	return answer == failed || strings.HasPrefix(answer, "ErrorCode=UNSUPPORTED_VERSION")
}

var requestStep = regexp.MustCompile(`^(?:given|await|\S*>) (\w+)`)

// unservedAPI names an API that the scenario sends and the target lacks, or returns "". Finding that out first saves waiting in vain.
func (t *Target) unservedAPI(s *Scenario) string {
	for _, step := range s.Steps {
		m := requestStep.FindStringSubmatch(step.Text)
		if m == nil {
			continue
		}
		key, err := keyNamed(m[1])
		if _, served := t.APIs[key]; err == nil && !served {
			return key.Name()
		}
	}
	return ""
}

// byTopicName writes a topic that an answer names by its id alone as if it had the name. Most requests are sent in a broker's
// newest version, and an older release would otherwise differ in nearly every answer.
func byTopicName(answer string) string { return strings.ReplaceAll(answer, "{TopicID=#", "{Topic=$") }

// PrepareForOlder writes the scenarios' answers as those of an older release are written.
func PrepareForOlder(scenarios []*Scenario) {
	for _, s := range scenarios {
		for _, step := range s.Steps {
			for _, answers := range []Answers{step.Kafka, step.Kserve} {
				for version, answer := range answers {
					answers[version] = byTopicName(answer)
				}
			}
		}
	}
}

// Amend replaces the answers of the scenarios with those of an older release, and returns the scenarios that it has changed.
// It passes over the amendments to scenarios that are not among those given.
func Amend(scenarios []*Scenario, amendments *File) (amended []*Scenario, _ error) {
	for _, a := range amendments.Scenarios {
		at := slices.IndexFunc(scenarios, func(s *Scenario) bool { return s.Title == a.Title })
		if at < 0 {
			continue
		}
		s := scenarios[at]
		for _, change := range a.Steps {
			if !strings.HasPrefix(change.Text, "step ") {
				continue
			}
			i, _ := strconv.Atoi(strings.Fields(change.Text)[1])
			if i < 0 || i >= len(s.Steps) || s.citeStep(i) != change.Text {
				return nil, fmt.Errorf("%s: the scenario has changed since this was recorded: record the release again", a.Place)
			}
			s.Steps[i].amend(change)
		}
		amended = append(amended, s)
	}
	return amended, nil
}

// amend takes over the answers of change. If that names a difference and gives no answer of kserve's, then kserve answers
// as it does when it acts as 4.4.
func (s *Step) amend(change *Step) {
	for version, answer := range change.Kafka {
		if change.Differs != "" {
			s.Kserve.set(version, s.ownAnswer(version))
		}
		s.Kafka.set(version, answer)
	}
	for version, answer := range change.Kserve {
		s.Kserve.set(version, answer)
	}
	s.Differs, s.amended = cmp.Or(change.Differs, s.Differs), true
}

// ownAnswer returns what kserve is known to answer.
func (s *Step) ownAnswer(version int16) string {
	return cmp.Or(s.Kserve[version], s.Kafka[version], succeeded)
}

func (s *Scenario) citeStep(i int) string {
	return strings.TrimSpace(fmt.Sprintf("step %d %.70s", i, s.Steps[i].Text))
}

// OlderRuns holds what came of the same scenarios on an older release of Kafka, twice, and on kserve acting as that release.
type OlderRuns struct {
	Kafka, Again, Kserve []*Run
}

// Amendments returns the answers that differ from those which the scenarios have. A step keeps the difference that it names in
// previous, or else in its scenario, for as long as kserve answers otherwise than Kafka.
func (o OlderRuns) Amendments(previous *File) *File {
	changes := map[*Step]*Step{}
	var scenarios []*Scenario
	for i, r := range o.Kafka {
		if r.Skipped == "" {
			r.noteChanges(changes, o.Again[i].Answers, o.Kserve[i].Answers)
			scenarios = append(scenarios, r.Scenario)
		}
	}
	named := map[string]string{}
	for _, s := range previous.Scenarios {
		for _, step := range s.Steps {
			named[s.Title+step.Text] = step.Differs
		}
	}
	f := &File{Path: previous.Path}
	for _, s := range slices.Compact(scenarios) {
		if a := s.amendment(changes, named); a != nil {
			f.Scenarios = append(f.Scenarios, a)
		}
	}
	return f
}

// noteChanges adds the run's answers where they are not the recorded ones, and kserve's where they are not the run's.
func (r *Run) noteChanges(changes map[*Step]*Step, again, kserve []string) {
	for i, answer := range r.Answers {
		step := r.Scenario.Steps[i]
		if i >= len(again) || again[i] != answer {
			answer = unsteady
		}
		answer = cmp.Or(answer, succeeded)
		ours := answer
		if answer != unsteady && i < len(kserve) {
			ours = cmp.Or(kserve[i], succeeded)
		}
		differs := ours != answer
		isKnown := ours == step.ownAnswer(r.Version)
		if answer == cmp.Or(step.Kafka[r.Version], succeeded) && (!differs || isKnown) {
			continue
		}
		if changes[step] == nil {
			changes[step] = new(Step)
		}
		changes[step].Kafka.set(r.Version, answer)
		if differs {
			changes[step].Differs = cmp.Or(step.Differs, unexplained)
		}
		if differs && !isKnown {
			changes[step].Kserve.set(r.Version, ours)
		}
		if answer == unsteady {
			return
		}
	}
}

// unexplained is the id of a difference that nobody has looked at yet. The manual does not list it, so the suite fails.
const unexplained = "unexplained"

// amendment returns the scenario's steps that have changes, or nil if none has.
func (s *Scenario) amendment(changes map[*Step]*Step, named map[string]string) *Scenario {
	a := &Scenario{Versions: s.Versions, Steps: []*Step{{source: []string{"", "scenario " + s.Title}}}}
	if s.Versions != nil {
		a.Versions = slices.Sorted(maps.Keys(s.changed(changes)))
		a.Steps[0].source = append(a.Steps[0].source, fmt.Sprintf("each %s %s", s.Sweep.Name(), Spans(a.Versions)))
	}
	for i, step := range s.Steps {
		change := changes[step]
		if change == nil {
			continue
		}
		change.source = []string{s.citeStep(i)}
		if change.Differs != "" {
			change.Differs = cmp.Or(named[s.Title+s.citeStep(i)], change.Differs)
			change.source = append(change.source, "differs "+change.Differs)
		}
		a.Steps = append(a.Steps, change)
	}
	if len(a.Steps) == 1 {
		return nil
	}
	return a
}

// changed returns the versions at which any step has a change.
func (s *Scenario) changed(changes map[*Step]*Step) Answers {
	all := Answers{}
	for _, step := range s.Steps {
		if change := changes[step]; change != nil {
			maps.Copy(all, change.Kafka)
		}
	}
	return all
}
