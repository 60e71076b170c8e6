// Package randomwalk makes up scenarios. A walk sends a broker some dozens of requests, most of them
// sensible in the light of the answers so far, and some stale, repeated or out of range.
//
// A seed gives the same steps as long as the broker gives the same answers. So no step may depend on
// timing, on the order of random ids, or on a choice that the protocol leaves to the broker.
package randomwalk

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

// A Step is a line of a scenario, and the answer to it if that is compared.
type Step struct{ Text, Answer string }

// API names the step's API, if its answer is compared.
func (s Step) API() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(s.Text, "> "), "@")
	return name
}

var errorCode = regexp.MustCompile(`ErrorCode=(\w+)`)

// Codes lists the errors in the answer, or else NONE.
func (s Step) Codes() (codes []string) {
	for _, m := range errorCode.FindAllStringSubmatch(s.Answer, -1) {
		codes = append(codes, m[1])
	}
	if codes == nil {
		return []string{"NONE"}
	}
	return codes
}

// Crashed reports whether the broker had no proper answer, after which its state is anybody's guess.
func (s Step) Crashed() bool {
	return slices.Contains([]string{"closed", "silence", "unreadable"}, s.Answer) || strings.Contains(s.Answer, "UNKNOWN_SERVER_ERROR")
}

// walk is one sequence in the making, with what a client would know of the broker's state.
type walk struct {
	*rand.Rand
	session *scenario.Session
	steps   []Step
	err     error
	// mischief is the chance, in percent, that a value is made wrong on purpose.
	mischief int

	topics    []*topic
	producers []*producer
	fetching  fetchSession
	group     group
	// noGreatestTime says that there may be no one right answer for the record with the greatest time: the
	// broker's own stamps may tie or not, and the record may be deleted.
	noGreatestTime bool
}

// A move adds a step or a few. Its weight is how often it is chosen, relative to the others.
type move struct {
	weight int
	make   func()
}

// Walk plays the sequence of a seed on a cluster of one broker. With an error, the last step is the one that failed.
func Walk(ctx context.Context, target *scenario.Target, seed uint64) ([]Step, error) {
	w := &walk{Rand: rand.New(rand.NewPCG(seed, 0)), session: target.Begin(ctx, &scenario.Scenario{}, 0)}
	defer w.session.Close()
	w.mischief = oneOf(w, 2, 5, 10)

	var urn []func()
	for _, m := range w.chooseMoves(seed) {
		for range m.weight {
			urn = append(urn, m.make)
		}
	}
	for length := 30 + w.IntN(18); len(w.steps) < length && !w.over(); {
		oneOf(w, urn...)()
	}
	w.closeFetchSession()
	return w.steps, w.err
}

// chooseMoves keeps a sequence to a few themes, since one that did everything would get nowhere. Of every 30 seeds, the
// last five are about a share group: in turn about its members, and about its records.
func (w *walk) chooseMoves(seed uint64) []move {
	if (seed-1)%60 >= 55 {
		return w.shareQueueMoves()
	}
	if (seed-1)%30 >= 25 {
		return w.shareGroupMoves()
	}
	moves := w.topicMoves()
	switch w.IntN(6) {
	case 0, 1:
		return append(moves, w.logMoves(3)...)
	case 2:
		return append(append(moves, w.logMoves(1)...), w.transactionMoves()...)
	case 3:
		return append(append(moves, w.groupMoves()...), w.transactionMoves()...)
	}
	return append(moves, w.groupMoves()...)
}

func (w *walk) last() Step { return w.steps[len(w.steps)-1] }

func (w *walk) over() bool {
	return w.err != nil || len(w.steps) > 0 && w.last().Crashed()
}

// do carries out a step, and returns its answer.
func (w *walk) do(format string, values ...any) string {
	if w.over() {
		return ""
	}
	step := Step{Text: tidy.Replace(strings.Join(strings.Fields(fmt.Sprintf(format, values...)), " "))}
	step.Answer, w.err = w.session.Do(step.Text)
	w.steps = append(w.steps, step)
	return step.Answer
}

// tidy removes the spaces that absent fields leave behind.
var tidy = strings.NewReplacer("{ ", "{", " }", "}", "( ", "(", " )", ")")

// ask sends a request, and reports whether the answer is free of errors.
func (w *walk) ask(key kmsg.Key, version int16, format string, values ...any) bool {
	answer := w.do("> %s@%d %s", key.Name(), version, fmt.Sprintf(format, values...))
	return !w.over() && !errorCode.MatchString(answer)
}

// found returns what the pattern's group matches in the latest answer, or "".
func (w *walk) found(pattern *regexp.Regexp) string {
	if m := pattern.FindStringSubmatch(w.last().Answer); m != nil {
		return m[1]
	}
	return ""
}

// version picks one of Kafka's versions of an API, and the latest more often than the others.
func (w *walk) version(key kmsg.Key) int16 {
	versions := scenario.KafkaVersions(key)
	if w.chance(25) {
		return versions[len(versions)-1]
	}
	return oneOf(w, versions...)
}

func (w *walk) between(low, high int16) int16 { return low + int16(w.IntN(int(high-low+1))) }

func (w *walk) chance(percent int) bool { return w.IntN(100) < percent }

// odd says when to do something wrong.
func (w *walk) odd() bool { return w.chance(w.mischief) }

// maybe returns one of the texts with the given chance, and else nothing.
func (w *walk) maybe(percent int, texts ...string) string {
	if w.chance(percent) {
		return oneOf(w, texts...)
	}
	return ""
}

// rarely returns one of the texts when it is time for mischief.
func (w *walk) rarely(texts ...string) string { return w.maybe(w.mischief, texts...) }

func oneOf[T any](w *walk, choices ...T) T { return choices[w.IntN(len(choices))] }

// mostly returns the right value, unless it is time for mischief.
func mostly[T any](w *walk, right T, wrong ...T) T {
	if w.odd() {
		return oneOf(w, wrong...)
	}
	return right
}
