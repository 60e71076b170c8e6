package main

import (
	"regexp"
	"testing"
)

func TestScore(t *testing.T) {
	l := parseList("# a comment\nTestA\nTestB SKIP no such API\nTestB/sub SKIP nor that\n")
	const b = "--- PASS: TestB (0.00s)\n"
	for name, tc := range map[string]struct {
		output, want string
		misses       int
	}{
		"all pass, and one that does not count fails": {
			output: "--- PASS: TestA (1.00s)\n--- FAIL: TestC (0.00s)\n" + b,
			want:   "2 passed, 0 failed, 0 skipped of 2\n",
		},
		"an excused skip": {
			output: "--- PASS: TestA (1.00s)\n--- SKIP: TestB (0.00s)\n",
			want:   "1 passed, 0 failed, 1 skipped of 2\n  SKIP TestB (excused: no such API)\n",
		},
		"a failure where only a skip is excused": {
			output: "--- PASS: TestA (1.00s)\n--- FAIL: TestB (0.00s)\n",
			want:   "1 passed, 1 failed, 0 skipped of 2\n  FAIL TestB\n", misses: 1,
		},
		"skipped subtests of tests that pass": {
			output: "--- PASS: TestA (1.00s)\n    --- SKIP: TestA/sub (0.00s)\n" + b + "    --- SKIP: TestB/sub (0.00s)\n",
			want:   "2 passed, 0 failed, 0 skipped of 2\n  SKIP TestA/sub\n  SKIP TestB/sub (excused: nor that)\n", misses: 1,
		},
		"a panic": {
			output: b + "=== RUN   TestA\npanic: oh\n",
			want:   "1 passed, 1 failed, 0 skipped of 2\n  FAIL TestA (no result)\n", misses: 1,
		},
	} {
		got := outcomes{}
		got.read("", tc.output)
		s := l.score(l.matching(regexp.MustCompile("")), got)
		if s.String() != tc.want || s.misses() != tc.misses {
			t.Errorf("%s: %d misses in\n%vwant %d in\n%s", name, s.misses(), s, tc.misses, tc.want)
		}
	}
}

func TestEveryExcuseHasAnOutcomeAndAReason(t *testing.T) {
	for _, s := range suites {
		for name, e := range s.list() {
			if e != (excuse{outcome: passed}) && (e.reason == "" || e.outcome != failed && e.outcome != skipped) {
				t.Errorf("the list of %s has %s %s %q, want FAIL or SKIP and a reason", s.name, name, e.outcome, e.reason)
			}
		}
	}
}
