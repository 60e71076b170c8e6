//go:build ecosystem

package clients_test

import (
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/compat_test/internal/script"
)

var (
	javaApp   = driven(javaProgram("testdata/App.java"))
	pythonApp = script.Python("testdata/app.py").Run

	drivenClients = []clientRow{
		{name: "java-classic", library: javaApp, transactions: true},
		{name: "java-consumer", library: javaApp, transactions: true, settings: []string{consumerProtocol}},
		{name: "confluent-classic", library: driven(pythonApp, "confluent-kafka"), transactions: true},
		{name: "confluent-consumer", library: driven(pythonApp, "confluent-kafka"), transactions: true, settings: []string{consumerProtocol}},
		{name: "kafka-python", library: driven(pythonApp, "kafka-python"), transactions: true},
		{name: "aiokafka", library: driven(pythonApp, "aiokafka"), transactions: true},
		{name: "kafkajs", library: driven(script.Node("testdata/app.js").Run), transactions: true},
	}
)

func TestJavaPythonAndNodeClientsInGroupsAndTransactions(t *testing.T) {
	c := startThreeBrokers(t)
	all := clientStories(c, drivenClients)
	all["java changes protocol"] = func(t *testing.T) { testChangingProtocol(t, c) }
	atOnce(t, all)
}

// A group never stops reading while its members restart, one at a time, on the consumer protocol
// and then on the classic one again.
func testChangingProtocol(t *testing.T, c *rig.Cluster) {
	// The story has many steps, so its members take less time over each than by default.
	const quickCommits = "auto.commit.interval.ms=100"
	classic := []string{quickCommits, "heartbeat.interval.ms=500"}
	consumer := []string{quickCommits, consumerProtocol}

	g := newSharedTopic(t, c, "changing")
	a, b := newMember(t, c, javaApp), newMember(t, c, javaApp)
	a.join(g.name, g.name, classic...)
	b.join(g.name, g.name, classic...)
	g.round(classicGroup, a, b)

	for i, step := range []struct {
		restarts, stays member
		settings        []string
		without, with   groupKind // the group while the member is away, and once it is back
	}{
		{a, b, consumer, classicGroup, consumerGroup},
		{b, a, consumer, consumerGroup, consumerGroup},
		{a, b, classic, consumerGroup, consumerGroup},
		{b, a, classic, classicGroup, classicGroup},
	} {
		t.Logf("restart %d, with %v", i+1, step.settings)
		step.restarts.leave()
		g.round(step.without, step.stays)
		step.restarts.join(g.name, g.name, step.settings...)
		g.round(step.with, a, b)
	}
}
