package main

import (
	"errors"
	"os/exec"
	"regexp"
	"testing"
)

func TestSeveralTopicsAreDescribed(t *testing.T) {
	addrs := launch(t, t.TempDir(), anyPort+"--ephemeral --log-level error --topic a:1:1 --topic b:1:1 --topic c:1:1").ready()
	c := caller{t, "-b " + addrs[0]}
	c.ok("topics describe c a c", `^TOPIC [^\n]*\na 0 1 1 1 0\nc 0 1 1 1 0\n$`)
	c.fails("topics describe a x y", `topic "x" does not exist.*; topic "y" does not exist`)

	for line, want := range map[string]string{
		"topics describe x a b --json": `^\[{"name":"a",.*{"name":"b",.*\]\n$`,
		"topics describe x --json":     `^$`,
	} {
		out, err := c.command(line).Output()
		if !errors.As(err, new(*exec.ExitError)) || !regexp.MustCompile(want).Match(out) {
			t.Errorf("%s: got %q and %v, want %q and a failure", line, out, err, want)
		}
	}
}
