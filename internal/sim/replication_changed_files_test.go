package sim

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/setaside"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// savedFiles is a copy of a data directory, by each file's path in it.
type savedFiles map[string][]byte

func (m *Machine) saveFiles() savedFiles {
	saved := savedFiles{}
	var walk func(dir string)
	walk = func(dir string) {
		entries, err := m.Disk.List(filepath.Join(DataDir, dir))
		wantError(m.cluster.T, "listing "+dir, err, nil)
		for _, e := range entries {
			path := filepath.Join(dir, e.Name)
			if e.IsDir {
				walk(path)
				continue
			}
			saved[path], err = vfs.ReadFile(m.Disk, filepath.Join(DataDir, path))
			wantError(m.cluster.T, "reading "+path, err, nil)
		}
	}
	walk("")
	return saved
}

// replaceFiles makes the named files and directories what they are in a copy, which may lack them.
func (m *Machine) replaceFiles(saved savedFiles, names ...string) {
	for _, name := range names {
		wantError(m.cluster.T, "removing "+name, m.Disk.RemoveAll(filepath.Join(DataDir, name)), nil)
		for path, data := range saved {
			if path == name || strings.HasPrefix(path, name+"/") {
				wantError(m.cluster.T, path, vfs.MkdirDurable(m.Disk, filepath.Dir(filepath.Join(DataDir, path))), nil)
				wantError(m.cluster.T, path, vfs.WriteAtomic(m.Disk, filepath.Join(DataDir, path), data), nil)
			}
		}
	}
}

// keptAside returns the values in the segments that are set aside for a topic's first partition.
func (m *Machine) keptAside(topic string) (values []string) {
	saved := m.saveFiles()
	var paths []string
	for path := range saved {
		if kept, _ := filepath.Match(setaside.Dir+"/*/"+topic+"-0/*.log", path); kept {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	for _, path := range paths {
		for rest := saved[path]; len(rest) > 0; {
			var b record.Batch
			var err error
			b, rest, err = record.Split(rest)
			wantError(m.cluster.T, path, err, nil)
			values = append(values, Values(b)...)
		}
	}
	return values
}

// closeBrokers stops every broker cleanly, unseen by the controller.
func (c *Cluster) closeBrokers() {
	letEventsRun()
	for _, m := range c.Brokers() {
		c.isolate(m.ID)
	}
	for _, m := range c.Brokers() {
		wantError(c.T, "the stop", m.Close(), nil)
	}
}

func (c *Cluster) startBrokers() {
	for _, m := range c.Brokers() {
		m.Start()
	}
	c.Heal()
	c.AwaitReady()
}

func (c *Cluster) firstPartition(topic string) *metadata.Partition {
	return c.Metadata().TopicNamed(topic).Partition(0)
}

// wantEverywhere waits until all three replicas are in sync, and checks what they hold and what consumers see.
func (c *Cluster) wantEverywhere(topic, want string) {
	c.T.Helper()
	time.Sleep(time.Minute)
	leader := c.firstPartition(topic).Leader
	c.Node(1).AwaitState(topic, leader, 1, 2, 3)
	wantLog(c.T, "a consumer", c.Node(leader).Consume(topic), want)
	for _, m := range c.Brokers() {
		wantLog(c.T, m.Host, m.Stored(topic), want)
	}
}

func (c *Cluster) wantInHistory(text string, want bool) {
	c.T.Helper()
	if got := strings.Contains(c.History.String(), text); got != want {
		c.T.Fatalf("that %q is logged is %v, want %v", text, got, want)
	}
}

var threeBrokers = Layout{Brokers: 3, Controllers: 1}

// outgrowACleanStop writes "a b c" to t, and returns broker 1's files as of a clean stop after "a".
func (c *Cluster) outgrowACleanStop() savedFiles {
	m := c.Node(1)
	c.CreateTopic("t", []int32{1, 2, 3})
	m.Produce("t", -1, "a")
	c.closeBrokers()
	older := m.saveFiles()
	c.startBrokers()
	m.Produce("t", -1, "b", "c")
	return older
}

// Each of the leader's three kinds of file is left as it is, put back to an earlier clean stop, or removed.
func TestLeaderWhoseFilesWereChangedNeverLeadsShort(t *testing.T) {
	names := []string{"t-0", "logs.checkpoint", "clean-stop"}
	for mix := 1; mix < 27 && !t.Failed(); mix++ {
		Run(t, threeBrokers, func(_ *testing.T, c *Cluster) {
			m := c.Node(1)
			older := c.outgrowACleanStop()
			c.closeBrokers()
			for i, rest := 0, mix; i < len(names); i, rest = i+1, rest/3 {
				if how := rest % 3; how > 0 {
					c.History.Add("%s is %s", names[i], []string{1: "older", 2: "removed"}[how])
					m.replaceFiles([]savedFiles{1: older, 2: nil}[how], names[i])
				}
			}
			c.startBrokers()
			c.wantEverywhere("t", "a b c")
			c.wantInHistory("lacks records that broker", false)
		})
	}
}

func TestUntouchedBrokersKeepTheirPlacesInTheISR(t *testing.T) {
	Run(t, threeBrokers, func(_ *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1, 2, 3})
		c.Node(1).Produce("t", -1, "a")
		c.closeBrokers()
		c.startBrokers()
		c.wantInHistory("leaves every ISR", false)
	})
}

// stopInTurn leaves broker 1 as the last of the ISR.
func (c *Cluster) stopInTurn() {
	letEventsRun()
	for _, id := range []ids.Node{3, 2, 1} {
		wantError(c.T, "the stop", c.Node(id).Stop(), nil)
	}
}

func TestLastReplicaThatWasPutBackDoesNotLeadAlone(t *testing.T) {
	Run(t, threeBrokers, func(_ *testing.T, c *Cluster) {
		m := c.Node(1)
		older := c.outgrowACleanStop()
		c.stopInTurn()
		m.replaceFiles(older, "t-0", "logs.checkpoint", "clean-stop", "quorum", "metadata.checkpoint")
		// A controller that remembers how far the broker's metadata had come would turn it away.
		stopCleanly(c.Node(FirstController))
		c.Node(FirstController).Start()
		m.Start()
		time.Sleep(time.Minute)
		m.AwaitState("t", ids.NoNode)
		c.wantInHistory("waits for broker 2", true)
		c.Node(2).Start()
		c.Node(3).Start()
		c.wantEverywhere("t", "a b c")
	})
}

func TestLastReplicaThatWasRemovedIsCopiedFromTheOthers(t *testing.T) {
	Run(t, threeBrokers, func(_ *testing.T, c *Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1, 2, 3})
		m.Produce("t", -1, "a", "b")
		c.stopInTurn()
		m.replaceFiles(nil, "t-0")
		m.Start()
		time.Sleep(time.Minute)
		c.wantInHistory("waits for broker 2", true)
		c.Node(2).Start()
		c.Node(3).Start()
		c.wantEverywhere("t", "a b")
	})
}

func TestRemovedReplicaThatAloneHadCommittedRecordsCanBePutBack(t *testing.T) {
	Run(t, threeBrokers, func(_ *testing.T, c *Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1, 2, 3})
		m.Produce("t", -1, "a")
		letEventsRun()
		stopCleanly(c.Node(3))
		stopCleanly(c.Node(2))
		m.Produce("t", -1, "b")
		stopCleanly(m)
		whole := m.saveFiles()
		m.replaceFiles(nil, "t-0")
		c.startBrokers()
		time.Sleep(time.Minute)
		m.AwaitState("t", ids.NoNode)
		stopCleanly(m)
		m.replaceFiles(whole, "t-0")
		m.Start()
		c.wantEverywhere("t", "a b")
	})
}

// leadShort has broker 1 lead t alone and without "a b", which it lost with its power after the others had left.
func (c *Cluster) leadShort(leave func(*Machine)) {
	m := c.Node(1)
	c.CreateTopic("t", []int32{1, 2, 3})
	m.Produce("t", -1, "a", "b")
	letEventsRun()
	leave(c.Node(3))
	leave(c.Node(2))
	m.AwaitState("t", 1, 1)
	m.LosePower(nil)
	m.Start()
	time.Sleep(time.Minute)
	m.AwaitState("t", 1, 1)
	wantLog(c.T, "the short leader", m.Consume("t"), "")
}

func stopCleanly(m *Machine) { wantError(m.cluster.T, "the stop", m.Stop(), nil) }

func TestFollowerDeposesALeaderThatLacksCommittedRecords(t *testing.T) {
	Run(t, threeBrokers, func(t *testing.T, c *Cluster) {
		c.leadShort(stopCleanly)
		c.Node(2).Start()
		c.Node(1).AwaitState("t", 2, 1, 2)
		c.Node(3).Start()
		c.wantEverywhere("t", "a b")
		wantLog(t, "set aside", c.Node(2).keptAside("t"), "")
	})
}

func TestRecordsThatAShortLeaderHasReplacedAreKept(t *testing.T) {
	for name, tc := range map[string]struct {
		leave   func(*Machine)
		unclean bool
	}{
		"the followers know them as committed":         {stopCleanly, true},
		"the followers have lost their high watermark": {(*Machine).Kill, false},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, threeBrokers, func(t *testing.T, c *Cluster) {
				c.leadShort(tc.leave)
				c.Node(1).Produce("t", -1, "x")
				c.Node(2).Start()
				c.Node(1).AwaitState("t", 1, 1, 2)
				c.Node(3).Start()
				c.wantEverywhere("t", "x")
				wantLog(t, "set aside by broker 2", c.Node(2).keptAside("t"), "a b")
				wantLog(t, "set aside by broker 3", c.Node(3).keptAside("t"), "a b")
				c.wantInHistory("unclean election", tc.unclean)
			})
		})
	}
}

func (m *Machine) deleteRecords(topic string, below int64) {
	req := &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: 1000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: below}}},
	}}
	wantError(m.cluster.T, "deleting", kerr.ErrorForCode(Ask[*kmsg.DeleteRecordsResponse](m, req).Topics[0].Partitions[0].ErrorCode), nil)
}

// The two logs have no offset in common, and the leader's records look as if they had been deleted long ago.
func TestRecordsCommittedBelowAFollowersStartAreKept(t *testing.T) {
	for start, aside := range map[int64]string{2: "c", 3: ""} {
		Run(t, threeBrokers, func(t *testing.T, c *Cluster) {
			m := c.Node(1)
			c.CreateTopic("t", []int32{1, 2})
			m.Produce("t", -1, "a", "b")
			m.Produce("t", -1, "c")
			m.deleteRecords("t", start)
			letEventsRun()
			stopCleanly(c.Node(2))
			m.Kill()
			m.replaceFiles(nil, "t-0", "logs.checkpoint")
			m.Start()
			time.Sleep(time.Minute)
			m.Produce("t", -1, "x")

			c.Node(2).Start()
			time.Sleep(time.Minute)
			m.AwaitState("t", 1, 1, 2)
			wantLog(t, "a consumer", m.Consume("t"), "x")
			wantLog(t, "set aside", c.Node(2).keptAside("t"), aside)
			c.wantInHistory("unclean election", true)
		})
	}
}

// A follower without a batch names no epoch, so the leader answers OFFSET_OUT_OF_RANGE.
func TestFollowerIsNotResetBelowItsHighWatermark(t *testing.T) {
	Run(t, threeBrokers, func(t *testing.T, c *Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1, 2})
		stopCleanly(c.Node(2))
		m.Produce("t", -1, "a", "b")
		m.deleteRecords("t", 2)
		c.Node(2).Start()
		m.AwaitState("t", 1, 1, 2)
		stopCleanly(c.Node(2))
		m.Kill()
		m.replaceFiles(nil, "t-0", "logs.checkpoint")
		m.Start()
		time.Sleep(time.Minute)
		m.AwaitState("t", 1, 1)

		c.Node(2).Start()
		m.AwaitState("t", 2, 1, 2)
		if offset, err := c.Node(2).Send(ProduceRequest("t", -1, time.Second, plain, "c")); offset != 2 {
			t.Errorf("the next record has offset %d (%v), want 2", offset, err)
		}
	})
}

func TestOnlyLogsWithProofOfTheirDeletionAreDeleted(t *testing.T) {
	var foreign savedFiles
	Run(t, Layout{Brokers: 1}, func(_ *testing.T, c *Cluster) {
		for _, topic := range []string{"foreign", "namesake", "nameless"} {
			c.CreateTopic(topic, []int32{1})
			c.Node(1).Produce(topic, -1, topic)
		}
		foreign = c.Node(1).saveFiles()
		delete(foreign, "nameless-0/partition.id")
	})
	Run(t, threeBrokers, func(t *testing.T, c *Cluster) {
		m := c.Node(1)
		for _, topic := range []string{"deleted", "anew"} {
			c.CreateTopic(topic, []int32{1})
			m.Produce(topic, -1, "old")
		}
		c.CreateTopic("namesake", []int32{1})
		c.CreateTopic("neighbour", []int32{2})
		c.Node(2).Produce("neighbour", -1, "neighbour")
		m.Kill()
		Ask[*kmsg.DeleteTopicsResponse](c.Node(2), &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"deleted", "anew"}})
		c.CreateTopic("anew", []int32{1, 2})
		m.replaceFiles(foreign, "foreign-0", "namesake-0", "nameless-0")
		m.replaceFiles(c.Node(2).saveFiles(), "neighbour-0")
		m.Start()
		m.AwaitState("namesake", 1, 1)
		m.Produce("namesake", -1, "own")

		for topic, want := range map[string][2]string{
			"deleted": {}, "anew": {}, "namesake": {"own", "namesake"},
			"foreign": {"", "foreign"}, "nameless": {"", "nameless"}, "neighbour": {"", "neighbour"},
		} {
			wantLog(t, topic+" in its place", m.Stored(topic), want[0])
			wantLog(t, topic+" set aside", m.keptAside(topic), want[1])
		}
		c.wantInHistory("kept=/data/set-aside/1/foreign-0", true)
	})
}
