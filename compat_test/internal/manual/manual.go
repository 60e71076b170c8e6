// Package manual runs the examples of the manual as a reader would type them, except that the
// default ports become free ones.
package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Blocks returns the code blocks in one language under a second-level heading of a page.
func Blocks(t *testing.T, page, heading, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", page))
	if err != nil {
		t.Fatal(err)
	}
	_, section, found := strings.Cut(string(text), "\n## "+heading+"\n")
	if !found {
		t.Fatalf("%s has no section %q", page, heading)
	}
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// A Shell runs blocks in one empty directory, with kserve on the PATH.
type Shell struct {
	// Bin is a directory on the PATH.
	Bin string

	t       *testing.T
	dir     string
	cluster *rig.Cluster
	brokers []string // stand for ports 9092 to 9094
	http    string   // stands for port 9080
}

// NewShell returns a shell that ends with the test.
func NewShell(t *testing.T) *Shell {
	t.Helper()
	s := &Shell{Bin: t.TempDir(), t: t, dir: t.TempDir()}
	binary, err := kserve.Binary()
	s.check(err)
	s.check(os.Symlink(binary, filepath.Join(s.Bin, "kserve")))
	s.cluster, err = rig.NewCluster()
	s.check(err)
	s.cluster.StartFor(t)
	addrs, err := s.cluster.ReservePorts(4)
	s.check(err)
	s.brokers, s.http = addrs[:3], addrs[3]
	return s
}

// Serve starts a block that is one kserve command, and waits for its ready line.
func (s *Shell) Serve(block string) *rig.Node {
	s.t.Helper()
	n := s.cluster.AddNode()
	n.Command = s.commandLine("exec " + strings.TrimSpace(block) + " --listen " + s.brokers[0] + " --http " + s.http)
	n.ReadyLine = "kserve ready: " + s.brokers[0]
	if strings.Contains(block, "--brokers 3") {
		n.ReadyLine = "kserve ready: " + strings.Join(s.brokers, ",")
	}
	s.check(n.Start())
	s.check(n.AwaitReadyLine(rig.Context(s.t)))
	return n
}

// Run runs a block, every command of which must succeed, and returns all that it printed.
func (s *Shell) Run(block string) string {
	s.t.Helper()
	out, err := s.Try(block)
	s.check(err)
	return out
}

// Try is Run for a block that may fail.
func (s *Shell) Try(block string) (string, error) {
	line := s.commandLine("exec 2>&1\n" + block)
	return rig.Run(rig.Context(s.t), exec.Command(line[0], line[1:]...))
}

func (s *Shell) commandLine(script string) []string {
	port := func(addr string) string { return addr[strings.LastIndex(addr, ":"):] }
	script = strings.NewReplacer(":9092", port(s.brokers[0]), ":9093", port(s.brokers[1]), ":9094", port(s.brokers[2]), ":9080", port(s.http)).Replace(script)
	// The commands' defaults move with the ports.
	script = "export KSERVE_BOOTSTRAP_SERVER=" + s.brokers[0] + " KSERVE_HTTP=" + s.http + "\n" + script
	return []string{"bash", "-e", "-o", "pipefail", "-c", `cd "$1"; PATH="$2:$PATH"; ` + script, "manual", s.dir, s.Bin}
}

func (s *Shell) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
