//go:build ecosystem

package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const installingPage = "docs/installing.md"

// runScript runs shell commands in dir, with more variables, and returns their stdout.
func runScript(t *testing.T, dir, commands string, variables ...string) string {
	t.Helper()
	cmd := exec.Command("bash", "-euc", commands)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), variables...)
	out, err := rig.Run(rig.Context(t), cmd)
	must.NoError(t, err)
	return out
}

// assertReplicates has the binary run three brokers, each of which must store a record.
func assertReplicates(t *testing.T, binary string) {
	t.Helper()
	c, err := rig.NewCluster()
	must.NoError(t, err)
	n := c.AddNode()
	n.Addrs, err = c.ReservePorts(3)
	must.NoError(t, err)
	n.Command = []string{binary, "--brokers", "3", "--listen", n.Addrs[0], "--data-dir", n.Dir, "--http", "off"}
	assertHoldsARecord(t, c.StartFor(t))
}

func assertHoldsARecord(t *testing.T, c *rig.Cluster) {
	t.Helper()
	clustertest.CreateTopic(t, c, raw.Topic{Name: "orders", Partitions: 1, Factor: int16(len(c.Addrs()))})
	must.NoError(t, clustertest.NewClient(t, c).ProduceSync(rig.Context(t), &kgo.Record{Topic: "orders", Value: []byte("hello")}).FirstErr())
	if got := string(clustertest.Consume(t, c, "orders", 0, 1)[0].Value); got != "hello" {
		t.Errorf("read %q, want hello", got)
	}
	if batches := clustertest.StoredBatches(t, c, "orders", 0); len(batches) != 1 {
		t.Errorf("each replica holds %d batches, want 1", len(batches))
	}
}

func TestAReleaseArchiveRunsElsewhere(t *testing.T) {
	t.Parallel()
	downloads := t.TempDir()
	// With -trimpath, every package would be compiled once more.
	runScript(t, "../..", strings.TrimSpace(manual.Blocks(t, installingPage, "Making a release", "sh")[0])+` -targets linux/$ARCH -out "$OUT"`,
		"GOFLAGS=-trimpath=false", "ARCH="+runtime.GOARCH, "OUT="+downloads)
	out := runScript(t, downloads, strings.ReplaceAll(manual.Blocks(t, installingPage, "From an archive", "sh")[0], "amd64", runtime.GOARCH))
	if !strings.HasSuffix(out, ".tar.gz: OK\nkserve 1.2.3\n") {
		t.Errorf("checking, unpacking and asking for the version printed:\n%s", out)
	}
	unpacked := filepath.Join(downloads, "kserve_1.2.3_linux_"+runtime.GOARCH)
	assertReplicates(t, filepath.Join(unpacked, "kserve"))
	t.Run("as a service", func(t *testing.T) { testTheUnit(t, unpacked) })
}

// testTheUnit installs as the manual says, but under a directory that stands for /, and then does
// systemd's part: it runs ExecStart, and stops it with SIGTERM.
func testTheUnit(t *testing.T, unpacked string) {
	root := t.TempDir()
	c, err := rig.NewCluster()
	must.NoError(t, err)
	n := c.AddNode()
	n.Addrs, err = c.ReservePorts(1)
	must.NoError(t, err)
	underRoot := strings.NewReplacer("/usr/", root+"/usr/", "/etc/", root+"/etc/", "/var/lib/kserve", n.Dir).Replace
	steps := strings.ReplaceAll(manual.Blocks(t, installingPage, "As a systemd service", "sh")[0], "127.0.0.1:9092", n.Addrs[0])
	runScript(t, unpacked, underRoot("mkdir -p /usr/local/bin /etc/systemd/system /var/lib/kserve\n"+steps))

	path := underRoot("/etc/systemd/system/kserve.service")
	shipped, err := os.ReadFile(path)
	must.NoError(t, err)
	unit := underRoot(string(shipped))
	must.NoError(t, os.WriteFile(path, []byte(unit), 0o644))
	// A misspelt key is only a warning.
	if out := runScript(t, root, `systemd-analyze verify "$UNIT" 2>&1`, "UNIT="+path); strings.Contains(out, "kserve") {
		t.Errorf("systemd-analyze verify:\n%s", out)
	}

	n.ReadyLine = "kserve ready: " + n.Addrs[0]
	n.Command = append(strings.Fields(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1]), "--http", "off")
	assertHoldsARecord(t, c.StartFor(t))
	must.NoError(t, n.Stop(rig.Context(t)))
	_, err = os.Stat(filepath.Join(n.Dir, "clean-stop"))
	must.NoError(t, err)
}

func TestGoInstallFromAClone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// The origin is made from the working tree, so that changes count before they are committed.
	const clone = `git init -q --bare "$DIR/origin.git"
		origin() { git --git-dir "$DIR/origin.git" --work-tree . -c user.name=test -c user.email=test@example.com "$@"; }
		origin add -A; origin commit -qm release; origin tag v1.2.3
		git clone -q "file://$DIR/origin.git" "$DIR/clone"; cd "$DIR/clone"
	`
	bin := filepath.Join(dir, "bin")
	// At a new path the module's own packages are compiled anew, which is quicker without optimizing.
	runScript(t, "../..", clone+manual.Blocks(t, installingPage, "From source", "sh")[0], "DIR="+dir, "GOBIN="+bin, "GIT_CONFIG_GLOBAL="+os.DevNull,
		"GOFLAGS=-buildvcs=true '-gcflags=github.com/kserve-broker/kserve/...=-N -l -dwarf=false'")
	if out := runScript(t, bin, "./kserve --version"); out != "kserve v1.2.3\n" {
		t.Errorf("the version is %q, want the tag", out)
	}
	assertReplicates(t, filepath.Join(bin, "kserve"))
}
