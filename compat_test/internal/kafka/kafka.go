// Package kafka runs real Apache Kafka, as an oracle for tests and a peer for the benchmark: its
// brokers, its command-line tools, and Java programs on its client. It needs Java 17 and, once, Maven.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Version is the release that pom.xml names.
const Version = "4.4.0"

// clusterID is as good as any: clusters never meet, because their ports differ.
const clusterID = "a3NlcnZlLW9yYWNsZS0wMQ"

// Options describe a KRaft cluster in which every node is both broker and voter.
type Options struct {
	Brokers  int      // their ids count from 1
	Settings []string // name=value, for every node
	Release  string   // such as 3.9.1, for a release from 3.3 other than Version
	// MoreListeners is added to the listeners of a single broker, and starts with a comma.
	MoreListeners string
	// Own, if set, returns what one node has of its own: listeners, written as MoreListeners, and settings.
	Own        func(*rig.Node) (moreListeners string, settings []string)
	Production bool // the JVM options of Kafka's start script, instead of ones that start quickly
}

// Start returns a running cluster that ends with the test.
func Start(t testing.TB, o Options) *rig.Cluster {
	t.Helper()
	if _, err := Jars(); err != nil { // a download does not count against the deadline
		t.Fatal(err)
	}
	c, err := Prepare(rig.Context(t), o)
	if err != nil {
		t.Fatal(err)
	}
	return c.StartFor(t)
}

// Prepare returns a cluster whose storage is formatted, and that has not started yet. The caller
// closes it.
func Prepare(ctx context.Context, o Options) (*rig.Cluster, error) {
	c, err := rig.NewCluster()
	if err != nil {
		return nil, err
	}
	if err := addNodes(ctx, c, o); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func addNodes(ctx context.Context, c *rig.Cluster, o Options) error {
	addrs, err := c.ReservePorts(2 * o.Brokers)
	if err != nil {
		return err
	}
	clients, quorum := addrs[:o.Brokers], addrs[o.Brokers:]
	jars, err := brokerJars(o.Release)
	if err != nil {
		return err
	}
	var voters []string
	for i, addr := range quorum {
		voters = append(voters, fmt.Sprintf("%d@%s", i+1, addr))
	}
	jvm := lightJVM
	if o.Production {
		jvm = productionJVM
	}
	internalFactor := min(3, o.Brokers)

	for i := range o.Brokers {
		n := c.AddNode()
		n.Addrs = []string{clients[i]}
		var ownListeners string
		var ownSettings []string
		if o.Own != nil {
			ownListeners, ownSettings = o.Own(n)
		}
		settings := slices.Concat([]string{
			"process.roles=broker,controller",
			fmt.Sprint("node.id=", n.ID),
			"log.dirs=" + filepath.ToSlash(n.Dir),
			"listeners=PLAINTEXT://" + clients[i] + ",CONTROLLER://" + quorum[i] + o.MoreListeners + ownListeners,
			"controller.listener.names=CONTROLLER",
			"controller.quorum.voters=" + strings.Join(voters, ","),
			// A node that waits for the others on a busy machine must not give up.
			fmt.Sprint("initial.broker.registration.timeout.ms=", rig.Patience.Milliseconds()),
			fmt.Sprint("offsets.topic.replication.factor=", internalFactor),
			fmt.Sprint("transaction.state.log.replication.factor=", internalFactor),
			fmt.Sprint("share.coordinator.state.topic.replication.factor=", internalFactor),
			fmt.Sprint("transaction.state.log.min.isr=", min(2, internalFactor)),
			fmt.Sprint("share.coordinator.state.topic.min.isr=", min(2, internalFactor)),
			"group.initial.rebalance.delay.ms=0",
			"log.cleaner.dedupe.buffer.size=8388608", // the default takes 128 MiB of heap at the start
		}, o.Settings, ownSettings)
		file := n.Dir + ".properties"
		if err := os.WriteFile(file, []byte(strings.Join(settings, "\n")), 0o600); err != nil {
			return err
		}
		format := storage.commandLineWith(jars, lightJVM, []string{"format", "--cluster-id", clusterID, "--config", file})
		if _, err := rig.Run(ctx, exec.Command(format[0], format[1:]...)); err != nil {
			return err
		}
		n.Command = server.commandLineWith(jars, jvm, []string{file})
	}
	return nil
}
