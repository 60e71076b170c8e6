package main

import (
	"embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

//go:embed tests
var lists embed.FS

// An outcome is what a test binary says of a test.
type outcome string

const (
	unreported outcome = "" // a panic or a timeout came first
	passed     outcome = "PASS"
	failed     outcome = "FAIL"
	skipped    outcome = "SKIP"
)

// outcomes has tests and subtests by name.
type outcomes map[string]outcome

var verdictLine = regexp.MustCompile(`--- (PASS|FAIL|SKIP): (\S+) \(`)

// read adds what a binary printed under -test.v.
func (o outcomes) read(prefix, output string) {
	for _, m := range verdictLine.FindAllStringSubmatch(output, -1) {
		o[prefix+m[2]] = outcome(m[1])
	}
}

// An excuse allows a test one outcome besides passing.
type excuse struct {
	outcome outcome
	reason  string
}

// A list names the tests that count, which are those that need a broker and no Docker. Its lines
// are NAME, or NAME FAIL|SKIP REASON. A subtest is listed only to excuse it.
type list map[string]excuse

func (s suite) list() list {
	text, err := lists.ReadFile("tests/" + s.name + ".txt")
	if err != nil {
		panic(err)
	}
	return parseList(string(text))
}

func parseList(text string) list {
	l := list{}
	for line := range strings.Lines(text) {
		switch words := strings.Fields(line); {
		case len(words) == 0 || strings.HasPrefix(line, "#"):
		case len(words) == 1:
			l[words[0]] = excuse{outcome: passed}
		default:
			l[words[0]] = excuse{outcome(words[1]), strings.Join(words[2:], " ")}
		}
	}
	return l
}

// matching returns the top-level tests that match, in order.
func (l list) matching(pattern *regexp.Regexp) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l)), func(name string) bool {
		return strings.Contains(name, "/") || !pattern.MatchString(name)
	})
}

// A score counts top-level tests. Its remarks are on those that did not pass, and on subtests.
type score struct {
	passed, failed, skipped int
	remarks                 []remark
}

type remark struct {
	test    string
	outcome outcome
	excuse  string // empty for a miss
}

// score looks into subtests too: a test passes although its subtests skip what the broker does not
// advertise, and an excuse for one subtest must not hide the failure of another.
func (l list) score(tests []string, got outcomes) (s score) {
	reported := slices.Sorted(maps.Keys(got))
	for _, test := range tests {
		switch got[test] {
		case passed:
			s.passed++
		case skipped:
			s.skipped++
		default:
			s.failed++
		}
		subtests := slices.DeleteFunc(slices.Clone(reported), func(name string) bool { return !strings.HasPrefix(name, test+"/") })
		for _, name := range append([]string{test}, subtests...) {
			if got[name] == passed {
				continue
			}
			r := remark{test: name, outcome: got[name]}
			if e := l[name]; e.outcome == r.outcome {
				r.excuse = e.reason
			}
			s.remarks = append(s.remarks, r)
		}
	}
	return s
}

func (s score) misses() (n int) {
	for _, r := range s.remarks {
		if r.excuse == "" {
			n++
		}
	}
	return n
}

func (s score) String() string {
	text := fmt.Sprintf("%d passed, %d failed, %d skipped of %d\n", s.passed, s.failed, s.skipped, s.passed+s.failed+s.skipped)
	for _, r := range s.remarks {
		switch {
		case r.outcome == unreported:
			text += fmt.Sprintf("  FAIL %s (no result)\n", r.test)
		case r.excuse == "":
			text += fmt.Sprintf("  %s %s\n", r.outcome, r.test)
		default:
			text += fmt.Sprintf("  %s %s (excused: %s)\n", r.outcome, r.test, r.excuse)
		}
	}
	return text
}
