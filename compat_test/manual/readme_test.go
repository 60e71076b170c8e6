package manual_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
)

func TestTheReadmesTour(t *testing.T) {
	t.Parallel()
	blocks, shell := manual.Blocks(t, "README.md", "Try it", "sh"), manual.NewShell(t)
	shell.Serve(blocks[0])
	if out := shell.Run(blocks[1]); !strings.HasSuffix(out, "hello\n") {
		t.Errorf("the record was not read back:\n%s", out)
	}
	for i, want := range []*regexp.Regexp{
		regexp.MustCompile(`\s0\s+[13]\s+2,\d,\d\s+[13],[13]\s+1\s`),
		regexp.MustCompile(`\s0\s+\d\s+2,\d,\d\s+\d,\d,\d\s+1\s`),
	} {
		out := shell.Run(blocks[2+i])
		clustertest.Eventually(t, func() error { // a reader types more slowly than a broker catches up
			if !want.MatchString(out) {
				defer func() { out = shell.Run("kserve topics describe orders") }()
				return errors.New(out)
			}
			return nil
		})
	}
}

func TestTheSeedingPagesCommands(t *testing.T) {
	t.Parallel()
	const page = "docs/seeding.md"
	var commands []string
	for line := range strings.Lines(manual.Blocks(t, page, "Flags", "sh")[0]) {
		command, _, _ := strings.Cut(line, "#")
		commands = append(commands, command)
	}
	for _, start := range commands[:2] {
		shell := manual.NewShell(t)
		shell.Run("cat > seed.yaml <<'END'\n" + manual.Blocks(t, page, "The file", "yaml")[0] + "END")
		// The file has ACLs, for which the page says to add this.
		shell.Serve(start + " --set authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer --set super.users=User:ANONYMOUS")
		out := shell.Run("kserve topics create extra\n" + commands[2] + "\necho left:; kserve topics list")
		if _, left, _ := strings.Cut(out, "left:"); strings.Contains(left, "extra") || !strings.Contains(left, "audit") || !strings.Contains(left, "orders") {
			t.Errorf("after %s:\n%s", start, out)
		}
	}
}
