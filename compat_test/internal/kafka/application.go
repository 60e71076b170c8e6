package kafka

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// ConnectWorker is connect-distributed.sh.
const ConnectWorker Program = "org.apache.kafka.connect.cli.ConnectDistributed"

// Start runs a program that does not end by itself, as a node that the test can stop, kill and
// start again. It ends with the test, and so do its temporary files. A failed test shows its log.
func (p Program) Start(t testing.TB, args ...string) *rig.Node {
	t.Helper()
	line, err := p.commandLine(slices.Concat(lightJVM, []string{"-Djava.io.tmpdir=" + t.TempDir()}), args...)
	if err != nil {
		t.Fatal(err)
	}
	c, err := rig.NewCluster()
	if err != nil {
		t.Fatal(err)
	}
	n := c.AddNode()
	n.Command = line
	c.StartFor(t)
	return n
}

// Compile compiles a .java file against Kafka's jars, into dir.
func Compile(t testing.TB, file, dir string) {
	t.Helper()
	jars, err := Jars()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", filepath.Join(jars, "*"), "-d", dir, file)
	if _, err := rig.Run(rig.Context(t), cmd); err != nil {
		t.Fatal(err)
	}
}
