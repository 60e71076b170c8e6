package randomwalk

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

// Replay plays steps again, and returns them with the target's answers. It stops after one that fails.
func Replay(ctx context.Context, target *scenario.Target, steps []Step) (played []Step) {
	session := target.Begin(ctx, &scenario.Scenario{}, 0)
	defer session.Close()
	for _, step := range steps {
		answer, err := session.Do(step.Text)
		if err != nil {
			return append(played, Step{step.Text, fmt.Sprint(failed, err)})
		}
		played = append(played, Step{step.Text, answer})
	}
	return played
}

const failed = "failed: "

// Parting returns the index of the first step that two plays of a sequence answer differently, or -1.
func Parting(a, b []Step) int {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return i
		}
	}
	return -1
}

// A Difference is a sequence whose last step is the first that two brokers answer differently.
type Difference struct {
	Steps []Step // with Kafka's answers
	Got   string // the other's last answer
}

// Last returns the step in question, with Kafka's answer.
func (d Difference) Last() Step { return d.Steps[len(d.Steps)-1] }

var fieldName = regexp.MustCompile(`(\w+)=[^=]*$`)

// Kind is the same for differences that are likely to have the same cause.
func (d Difference) Kind() string {
	last, same := d.Last(), 0
	for same < min(len(last.Answer), len(d.Got)) && last.Answer[same] == d.Got[same] {
		same++
	}
	theirs, ours := last.Codes(), Step{Answer: d.Got}.Codes()
	slices.Sort(theirs)
	slices.Sort(ours)
	theirs, ours = slices.Compact(theirs), slices.Compact(ours)
	if !slices.Equal(theirs, ours) {
		return fmt.Sprint(last.API(), " gives ", ours, " for ", theirs)
	}
	if m := fieldName.FindStringSubmatch(d.Got[:same]); m != nil {
		return last.API() + " differs at or after " + m[1]
	}
	return last.API() + " differs"
}

var onlyReads = regexp.MustCompile(`^> (\w*Describe|List|Metadata|OffsetFetch|OffsetForLeaderEpoch)`)

// Shrink drops the steps that a difference can do without. play tries steps on both brokers, and returns nil if they agree.
func (d Difference) Shrink(play func([]Step) *Difference) Difference {
	try := func(steps []Step) {
		if shorter := play(steps); shorter != nil && len(shorter.Steps) == len(steps) && shorter.Kind() == d.Kind() && !strings.HasPrefix(shorter.Last().Answer, failed) {
			d = *shorter
		}
	}
	// Most steps that read or are refused change nothing, so those are first tried together.
	for _, idle := range []func(Step) bool{
		func(s Step) bool { return onlyReads.MatchString(s.Text) },
		func(s Step) bool { return errorCode.MatchString(s.Answer) && s.API() != "JoinGroup" },
	} {
		try(append(slices.DeleteFunc(slices.Clone(d.Steps[:len(d.Steps)-1]), idle), d.Last()))
	}
	for i := len(d.Steps) - 2; i >= 0; i-- {
		// Without these, Kafka's answers would depend on timing.
		if s := d.Steps[i]; !strings.HasPrefix(s.Text, "given") && s.API() != "LeaveGroup" {
			try(slices.Delete(slices.Clone(d.Steps), i, i+1))
		}
	}
	return d
}

// Script writes steps as a scenario.
func Script(title string, steps []Step) string {
	lines := []string{"scenario " + title, "needs one-broker"}
	for _, step := range steps {
		lines = append(lines, step.Text)
		if step.Answer != "" {
			lines = append(lines, "< "+step.Answer)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
