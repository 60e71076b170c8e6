// Package hadoop runs Hadoop's MiniDFSCluster on loopback, as a real HDFS with two name nodes and two data nodes.
// It needs Java, and Maven to fetch the jars into the user's cache.
package hadoop

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Superuser is the user that runs the name nodes. Anybody may make a directory in the root.
const Superuser = "hdfs"

var (
	//go:embed pom.xml
	pom []byte
	//go:embed MiniHdfs.java
	launcher []byte
)

// Jars returns the directory of Hadoop's jars in the user's cache. Maven fills it on first use.
var Jars = sync.OnceValues(func() (string, error) { return kafka.CachedJars("hadoop", pom) })

// A Cluster is one Java process. Its methods are for one goroutine.
type Cluster struct {
	*rig.Node
	// NameNodes are the addresses of both name nodes. The first is active at the start.
	NameNodes []string
	commands  *os.File
	sent      int
}

// Start returns a cluster that ends with the test.
func Start(t *testing.T) *Cluster {
	t.Helper()
	owner, err := rig.NewCluster()
	must.NoError(t, err)
	c := &Cluster{Node: owner.AddNode()}
	if err := c.prepare(rig.Context(t), owner); err != nil {
		t.Fatal(errors.Join(err, owner.Close()))
	}
	t.Cleanup(func() { must.NoError(t, c.commands.Close()) })
	owner.StartFor(t)
	c.Do(t, "active-address") // is answered once the cluster serves
	return c
}

// prepare compiles the launcher. The rig gives a process no input, so a shell connects it to a named pipe.
func (c *Cluster) prepare(ctx context.Context, owner *rig.Cluster) error {
	jars, err := Jars()
	if err != nil {
		return err
	}
	c.NameNodes, err = owner.ReservePorts(2)
	if err != nil {
		return err
	}
	source, pipe := filepath.Join(owner.Dir, "MiniHdfs.java"), filepath.Join(owner.Dir, "commands")
	classPath := filepath.Join(jars, "*") + string(os.PathListSeparator) + owner.Dir
	if err := os.WriteFile(source, launcher, 0o600); err != nil {
		return err
	}
	// Hadoop's classes name annotations that its jars leave out, which the classfile check would report.
	javac := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-Xlint:all,-classfile", "-Werror", "-cp", classPath, source)
	for _, cmd := range []*exec.Cmd{javac, exec.Command("mkfifo", pipe)} {
		if _, err := rig.Run(ctx, cmd); err != nil {
			return err
		}
	}
	c.Command = []string{
		"env", "HADOOP_USER_NAME=" + Superuser, "sh", "-c", `exec "$@" <"$0"`, pipe,
		"java", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + owner.Dir,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true", "-cp", classPath, "MiniHdfs", c.Dir,
	}
	for _, addr := range c.NameNodes {
		_, port, _ := net.SplitHostPort(addr) // the rig wrote it
		c.Command = append(c.Command, port)
	}
	c.commands, err = os.OpenFile(pipe, os.O_RDWR, 0) // Opening it for writing alone would wait for the reader.
	return err
}

// Do runs one of the commands in MiniHdfs.java, and returns its answer.
func (c *Cluster) Do(t *testing.T, command string) (answer string) {
	t.Helper()
	_, err := fmt.Fprintln(c.commands, command)
	must.NoError(t, err)
	c.sent++
	ctx, cancel := context.WithCancelCause(rig.Context(t))
	defer cancel(nil)
	must.NoError(t, rig.Await(ctx, func() error {
		if err := c.Exited(); err != nil {
			cancel(err)
		}
		out, err := c.Stdout()
		lines := strings.Split(out, "\n")
		if len(lines) <= c.sent {
			return errors.Join(err, fmt.Errorf("HDFS has not answered %q", command))
		}
		answer = lines[c.sent-1]
		return nil
	}))
	return answer
}

// WriteConf returns a directory for HADOOP_CONF_DIR, in which the cluster is the nameservice "mini".
// Each further property is NAME=VALUE.
func (c *Cluster) WriteConf(t *testing.T, properties ...string) string {
	t.Helper()
	text := "<configuration>\n"
	for _, property := range append([]string{
		"dfs.nameservices=mini", "dfs.ha.namenodes.mini=first,second",
		"dfs.namenode.rpc-address.mini.first=" + c.NameNodes[0], "dfs.namenode.rpc-address.mini.second=" + c.NameNodes[1],
	}, properties...) {
		name, value, _ := strings.Cut(property, "=")
		text += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	dir := t.TempDir()
	must.NoError(t, os.WriteFile(filepath.Join(dir, "hdfs-site.xml"), []byte(text+"</configuration>\n"), 0o600))
	return dir
}
