package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/state/repair"
)

const noInitialControllers = config.InitialControllersSetting + "="

// addVoters adds each node, once it has caught up.
func (c *Cluster) addVoters(nodes ...ids.Node) {
	c.T.Helper()
	for _, id := range nodes {
		c.Eventually(func() error {
			resp, err := Try[*kmsg.AddRaftVoterResponse](c.AnyBroker(), c.Node(id).AddVoterRequest(), patience)
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(resp.ErrorCode)
		})
	}
}

func (c *Cluster) removeVoters(nodes ...ids.Node) {
	c.T.Helper()
	for _, id := range nodes {
		resp := Ask[*kmsg.RemoveRaftVoterResponse](c.AnyBroker(), c.Node(id).RemoveVoterRequest())
		must.NoError(c.T, kerr.ErrorForCode(resp.ErrorCode))
	}
}

// wantVoters waits until every running node has these voters, and votes if it is one of them.
func (c *Cluster) wantVoters(want ...ids.Node) {
	c.T.Helper()
	c.Eventually(func() error {
		for _, m := range c.Machines() {
			if !m.Running() {
				continue
			}
			status, _ := m.Fleet.Node().Inspect().Quorum.Status()
			if got := m.Fleet.Voters(); !slices.Equal(got, want) || status.Votes != slices.Contains(want, m.ID) {
				return fmt.Errorf("node %d has the voters %v and %+v, want %v", m.ID, got, status, want)
			}
		}
		return nil
	})
}

// wantStopped waits until the node has stopped itself, for a reason that has the text.
func (m *Machine) wantStopped(text string) {
	m.T.Helper()
	m.cluster.Eventually(func() error {
		if err := m.Fleet.Err(); err == nil || !strings.Contains(err.Error(), text) {
			return fmt.Errorf("node %d has the failure %w, want one with %q", m.ID, err, text)
		}
		return nil
	})
	m.Kill()
}

func (c *Cluster) wantControllerWorks(topic string, replicas ...int32) {
	c.T.Helper()
	c.AwaitReady()
	c.CreateTopic(topic, replicas)
	c.Node(ids.Node(replicas[0])).Produce(topic, -1, "a")
}

func TestEveryVoterIsReplacedWhileTheClusterRuns(t *testing.T) {
	Run(t, Layout{Brokers: 4, Controllers: 1, Dynamic: true}, func(t *testing.T, c *Cluster) {
		c.wantVoters(FirstController)
		c.Node(4).Kill() // It misses all changes, and its only voter will be gone.
		c.addVoters(1, 2, 3)
		c.removeVoters(FirstController)
		c.wantVoters(1, 2, 3)
		must.NoError(t, c.Node(FirstController).Stop())
		c.Node(4).Start()
		c.wantVoters(1, 2, 3)
		c.activeController().Kill()
		time.Sleep(time.Second)
		c.wantControllerWorks("t", 4)
	})
}

func TestSettingsThatAreOutOfDateChangeNoVoter(t *testing.T) {
	Run(t, Layout{Brokers: 3}, func(t *testing.T, c *Cluster) {
		added := c.add(4)
		added.Settings = added.dynamicSettings()
		added.Start()
		c.AwaitReady()
		upgrade := &kmsg.UpdateFeaturesRequest{Version: 1, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
			{Feature: string(metadata.KRaftVersion), MaxVersionLevel: 1, UpgradeType: 1},
		}}
		must.NoError(t, kerr.ErrorForCode(Ask[*kmsg.UpdateFeaturesResponse](added, upgrade).ErrorCode))
		c.addVoters(4)
		c.removeVoters(1, 2)
		for _, m := range c.Machines() {
			must.NoError(t, m.Close())
		}
		c.Node(1).Wipe() // By its settings, it is the voter that founds the cluster.
		for _, m := range c.Machines() {
			m.Start()
		}
		c.wantControllerWorks("t", 1, 2)
		time.Sleep(time.Minute)
		c.wantVoters(3, 4)
	})
}

func TestAControllerJoinsByItselfOncePerStart(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1, Dynamic: true, Settings: []string{"controller.quorum.auto.join.enable=true"}},
		func(t *testing.T, c *Cluster) {
			c.wantVoters(1, 2, FirstController)
			time.Sleep(2 * time.Second)
			c.removeVoters(2)
			time.Sleep(time.Minute)
			c.wantVoters(1, FirstController)
			must.NoError(t, c.Node(2).Stop())
			c.Node(2).Start()
			c.wantVoters(1, 2, FirstController)
		})
}

func TestAVoterThatMovesTellsTheOthers(t *testing.T) {
	Run(t, Layout{Brokers: 4, Dynamic: true}, func(t *testing.T, c *Cluster) {
		moved := c.Node(3)
		must.NoError(t, moved.Stop())
		moved.Set("listeners=CONTROLLER://n3:7000,PLAINTEXT://n3:9092")
		moved.Start()
		c.AwaitReady()
		c.removeVoters(1, 2)
		c.wantVoters(3)
		must.NoError(t, c.Node(4).Stop())
		c.Node(4).Start()
		c.wantControllerWorks("t", 4)
	})
}

func TestAFounderWithAnEmptyDiskFoundsNoSecondCluster(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1, Dynamic: true}, func(_ *testing.T, c *Cluster) {
		founder := c.Node(FirstController)
		c.addVoters(1, 2)
		founder.Wipe()
		founder.Start()
		c.wantVoters(1, 2, FirstController)

		// If the others cannot be reached in time, it does found one, and stops as soon as they reach it.
		founder.Wipe()
		c.isolate(FirstController)
		founder.Start()
		time.Sleep(5 * time.Second)
		c.Heal()
		founder.wantStopped("--no-initial-controllers")
		founder.Wipe()
		founder.Set(noInitialControllers)
		founder.Start()
		c.wantVoters(1, 2, FirstController)
	})
}

func TestTheOnlyVoterOfADynamicQuorumMayNotLoseItsDisk(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1, Dynamic: true}, func(_ *testing.T, c *Cluster) {
		c.Node(FirstController).Wipe()
		c.Node(FirstController).Start()
		c.Node(FirstController).wantStopped("--rebuild-voter")
	})
}

func TestAVoterThatIsPutBackToWhenItWasAloneStops(t *testing.T) {
	for name, removed := range map[string]bool{"it is dialled": false, "it asks its bootstrap servers": true} {
		t.Run(name, func(t *testing.T) {
			Run(t, Layout{Brokers: 2, Controllers: 1, Dynamic: true}, func(t *testing.T, c *Cluster) {
				founder, saved := c.Node(FirstController), vfs.NewMem()
				must.NoError(t, CopyTree(saved, founder.Disk, DataDir))
				c.addVoters(1, 2)
				if removed {
					c.removeVoters(FirstController)
				} else {
					founder.Set("controller.quorum.bootstrap.servers=n101:9093")
				}
				founder.Kill()
				must.NoError(t, replace(founder.Disk, saved, DataDir))
				founder.Start()
				founder.wantStopped("put back to an older state")
				c.wantControllerWorks("t", 1, 2)
			})
		})
	}
}

func TestACopyOfADynamicQuorumLeavesTheOriginalAlone(t *testing.T) {
	Run(t, Layout{Brokers: 4, Dynamic: true}, func(t *testing.T, c *Cluster) {
		c.addVoters(4)
		c.removeVoters(1)
		c.CreateTopic("t", []int32{1})
		second := c.Copy("copy-")
		// A copy may replace an original that is down, so it would be let in if it dialled the addresses in its metadata.
		must.NoError(t, c.Node(1).Stop())
		for _, id := range []ids.Node{1, 2, 3} {
			second.Node(id).Set("controller.quorum.bootstrap.servers=copy-n2:9093,copy-n3:9093")
		}
		second.Node(1).Start()
		time.Sleep(10 * time.Second)
		if c.Metadata().Broker(1).IsActive() {
			t.Fatal("the copy of node 1 has joined the original cluster")
		}
		second.Node(2).Start()
		second.Node(3).Start()
		second.wantControllerWorks("only-in-the-copy", 1)
		time.Sleep(time.Minute)
		for _, v := range second.Metadata().Controllers.Voters() {
			if v.Addr != "" && !strings.HasPrefix(v.Addr, "copy-") {
				t.Errorf("the copy has voter %d at %s", v.ID, v.Addr)
			}
		}
		if second.Metadata().Lineage() == c.Metadata().Lineage() || strings.Contains(c.History.String(), "refusing a link") {
			t.Error("the copy has the original's lineage, or has dialled it")
		}
		c.Node(1).Start()
		c.wantControllerWorks("only-in-the-original", 1)
	})
}

func TestARepairLeavesADynamicQuorumOneVoter(t *testing.T) {
	Run(t, Layout{Brokers: 4, Dynamic: true}, func(t *testing.T, c *Cluster) {
		c.wantControllerWorks("t", 2)
		c.addVoters(4)
		c.removeVoters(1)
		for _, id := range []ids.Node{3, 4} {
			c.Node(id).Wipe()
			c.Node(id).Set(noInitialControllers)
		}
		c.Node(2).Kill()
		steps := []repair.Step{{Action: repair.RebuildVoter}}
		_, err := repair.Run(t.Context(), repair.Request{FS: c.Node(2).Disk, Dir: DataDir, Steps: steps, Lost: []ids.Node{3, 4}})
		must.NoError(t, err)
		for _, id := range []ids.Node{2, 3, 4} {
			c.Node(id).Start()
		}
		c.AwaitReady()
		c.wantVoters(2)
		c.addVoters(3, 4)
		c.wantVoters(2, 3, 4)
		wantLog(t, "the topic", c.Node(2).Consume("t"), "a")
	})
}

func TestControllersThatLogInToEachOtherChangeTheirVotes(t *testing.T) {
	const login = `org.apache.kafka.common.security.plain.PlainLoginModule required username="node" password="p" user_node="p";`
	settings := []string{
		"listener.security.protocol.map=CONTROLLER:SASL_PLAINTEXT,PLAINTEXT:SASL_PLAINTEXT", "sasl.enabled.mechanisms=PLAIN",
		"sasl.mechanism.controller.protocol=PLAIN", "sasl.mechanism.inter.broker.protocol=PLAIN",
		"listener.name.controller.plain.sasl.jaas.config=" + login, "listener.name.plaintext.plain.sasl.jaas.config=" + login,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:node",
	}
	Run(t, Layout{Brokers: 4, Dynamic: true, Settings: settings}, func(t *testing.T, c *Cluster) {
		client, err := c.Node(1).Login("node", "p")
		must.NoError(t, err)
		defer client.Close()
		c.Node(3).Kill() // It comes back as a voter that nobody dials any more.
		for _, req := range []kmsg.Request{c.Node(4).AddVoterRequest(), c.Node(3).RemoveVoterRequest()} {
			_, err := client.Do(t.Context(), req)
			must.NoError(t, err)
		}
		c.Node(3).Start()
		c.AwaitReady()
		c.wantVoters(1, 2, 4)
	})
}

func TestAControllerThatNobodyHasFormattedToFoundAClusterSaysSo(t *testing.T) {
	Run(t, Layout{}, func(t *testing.T, c *Cluster) {
		c.layout = Layout{Brokers: 2, Dynamic: true, Settings: []string{noInitialControllers}}
		first := c.AddBroker()
		c.AddBroker()
		time.Sleep(10 * time.Second)
		if err := first.Ready(); err == nil || !strings.Contains(err.Error(), "--standalone") {
			t.Errorf("it is not ready because of %v", err)
		}
	})
}
