package handlers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestInternalTopicsGrowAsBrokersRegister(t *testing.T) {
	layout := sim.Layout{Brokers: 1, Controllers: 1, Settings: []string{"min.insync.replicas=2"}}
	runGroup(t, layout, func(t *testing.T, g *testGroup) {
		c, p := g.c, newTxnClient(g.c, newerFlow, "p")
		for offset := range int64(20) {
			if offset%10 == 0 {
				c.AddBroker()
			}
			wantCode(t, "a commit while the topics grow", g.outsider().commit(g.topic, offset), nil)
			p.write("a", "t")
			wantCode(t, "a transaction meanwhile", p.end(5, true), nil)
		}
		for _, name := range coordinatorTopics {
			for partition := range c.Metadata().TopicNamed(name).Partitions() {
				got := fmt.Sprint(partition.Factor(), len(partition.ISR), c.Metadata().MinISR(partition))
				equal(t, "the factor, the ISR and its minimum of "+name, got, "3 3 2")
			}
		}
		c.Node(1).Wipe()
		g.locate()
		g.wantOffsets("without the first broker", "t/0=19")
		p.awaitState("CompleteCommit")
	})
}

func TestFactorThatIsSetOnABrokerAloneDoesNotGrow(t *testing.T) {
	runGroup(t, sim.Layout{Brokers: 1, Controllers: 1}, func(t *testing.T, g *testGroup) {
		for range 2 {
			g.c.AddBroker("offsets.topic.replication.factor=2")
		}
		time.Sleep(time.Minute)
		for partition := range g.c.Metadata().TopicNamed("__consumer_offsets").Partitions() {
			equal(t, "the replicas", len(partition.Replicas), 2)
		}
	})
}
