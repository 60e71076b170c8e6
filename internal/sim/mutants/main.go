// Command mutants shows that the simulator can fail. It puts one deliberate bug at a time into a
// build of the broker, leaving the source untouched, and prints the seed or the story that catches it.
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

// mostSeeds is how long a bug may hide.
const mostSeeds = "5000"

func main() {
	log.SetFlags(0)
	for _, b := range bugs {
		if len(os.Args) > 1 && !slices.Contains(os.Args[1:], b.name) {
			continue
		}
		catcher, violation, err := b.hunt()
		if err != nil {
			log.Fatalf("%s: %v", b.name, err)
		}
		fmt.Printf("%s: caught by %s: %s\n", b.name, catcher, violation)
	}
}

// source returns the bug's file with the bug in it.
func (b bug) source(root string) (string, error) {
	text, err := os.ReadFile(filepath.Join(root, b.file))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(text), b.right); n != 1 {
		return "", fmt.Errorf("%s holds %q %d times, not once: update the bug to match the code", b.file, b.right, n)
	}
	return strings.Replace(string(text), b.right, b.wrong, 1), nil
}

var failure = regexp.MustCompile(`--- FAIL: (\S+) .*\n\s+\w+\.go:\d+: (.*)`)

func (b bug) hunt() (catcher, violation string, err error) {
	source, err := b.source(".")
	if err != nil {
		return "", "", err
	}
	dir, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return "", "", err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a leftover in the temporary directory harms nothing
	buggy, overlay := filepath.Join(dir, "buggy.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {b.file: buggy}})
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
		"-run", "^"+cmp.Or(b.story, "TestSimulator")+"$", "-seeds", mostSeeds).CombinedOutput()
	switch found := failure.FindSubmatch(out); {
	case found != nil:
		return string(found[1]), string(found[2]), nil
	case err == nil:
		return "", "", fmt.Errorf("%s did not catch it", cmp.Or(b.story, mostSeeds+" seeds"))
	default:
		return "", "", fmt.Errorf("%w\n%s", err, out)
	}
}
