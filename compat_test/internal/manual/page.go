package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// AllBlocks returns the code blocks in one language of a whole page.
func AllBlocks(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// Localize replaces the default addresses in an example with those that stand for them.
func (s *Shell) Localize(example string) string {
	return strings.NewReplacer("127.0.0.1:9092", s.brokers[0], "127.0.0.1:9080", s.http).Replace(example)
}

// Follow starts a block that is one command which runs until it is interrupted. All that it prints
// goes to the node's log.
func (s *Shell) Follow(block string) *rig.Node {
	s.t.Helper()
	n := s.cluster.AddNode()
	n.Command = s.commandLine("exec >&2 " + block)
	s.check(n.Start())
	s.t.Cleanup(n.Kill)
	return n
}

// ShellBlocks returns the sh blocks of a page, and fails the test unless there are as many as it runs.
func ShellBlocks(t *testing.T, page string, want int) []string {
	t.Helper()
	blocks := AllBlocks(t, page, "sh")
	if len(blocks) != want {
		t.Fatalf("%s has %d sh blocks, and this test runs %d", page, len(blocks), want)
	}
	return blocks
}

// WantPrinted checks that output matches a regular expression.
func WantPrinted(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("got:\n%s\nwant: %s", got, pattern)
	}
}
