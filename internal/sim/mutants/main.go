// Command mutants shows that the simulator can fail. It puts one deliberate bug at a time into a
// build of the broker, leaving the source untouched, and prints the seed or the test that catches it.
// Run it from the root of the repository; names given as arguments choose among the bugs.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// mostSeeds is how many seeds the simulator has to catch a mutant.
const mostSeeds = "5000"

func main() {
	log.SetFlags(0)
	for _, m := range bugs {
		if len(os.Args) > 1 && !slices.Contains(os.Args[1:], m.name) {
			continue
		}
		catcher, violation, err := m.test()
		if err != nil {
			log.Fatalf("%s: %v", m.name, err)
		}
		fmt.Printf("%s: caught by %s: %s\n", m.name, catcher, violation)
	}
}

// source returns the mutant's file with the change made.
func (m mutant) source(root string) (string, error) {
	text, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(text), m.right); n != 1 {
		return "", fmt.Errorf("%s holds %q %d times, not once: update the bug to match the code", m.file, m.right, n)
	}
	return strings.Replace(string(text), m.right, m.wrong, 1), nil
}

var failure = regexp.MustCompile(`--- FAIL: (\S+) .*\n\s+\w+\.go:\d+: (.*)`)

// test runs the simulator, or the mutant's scripted test, on a build with the mutant. It returns the first failure.
func (m mutant) test() (catcher, violation string, err error) {
	source, err := m.source(".")
	if err != nil {
		return "", "", err
	}
	dir, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return "", "", err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a leftover in the temporary directory harms nothing
	buggy, overlay := filepath.Join(dir, "buggy.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {m.file: buggy}})
	if err == nil {
		err = os.WriteFile(buggy, []byte(source), 0o600)
	}
	if err == nil {
		err = os.WriteFile(overlay, replacements, 0o600)
	}
	if err != nil {
		return "", "", err
	}

	out, err := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-timeout=0", "./internal/sim",
		"-run", "^"+cmp.Or(m.story, "TestSimulator")+"$", "-seeds", mostSeeds).CombinedOutput()
	switch found := failure.FindSubmatch(out); {
	case found != nil:
		return string(found[1]), string(found[2]), nil
	case err == nil:
		return "", "", fmt.Errorf("%s did not catch it", cmp.Or(m.story, mostSeeds+" seeds"))
	default:
		return "", "", fmt.Errorf("%w\n%s", err, out)
	}
}
