package fleet

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/relay"
	"github.com/kserve-broker/kserve/protocol/record"
)

// threeProcesses is a cluster of three voters, each on a machine of its own.
type threeProcesses struct {
	machines map[int]*machine
	fleets   map[int]*Fleet
}

func inThreeProcesses(t *testing.T, test func(*testing.T, threeProcesses)) {
	synctest.Test(t, func(t *testing.T) {
		network, c := memnet.New(), threeProcesses{map[int]*machine{}, map[int]*Fleet{}}
		for id := 1; id <= 3; id++ {
			c.machines[id] = newMachine(t, network, fmt.Sprint("h", id))
		}
		test(t, c)
	})
}

func (c threeProcesses) start(seed string, ids ...int) {
	for _, id := range ids {
		settings := fmt.Sprintf("%s node.id=%d listeners=PLAINTEXT://h%[2]d:9092", threeVoters, id)
		c.fleets[id] = c.machines[id].start(c.machines[id].seeded(0, settings, seed))
	}
}

func (c threeProcesses) await(ids ...int) {
	for _, id := range ids {
		c.machines[id].await(c.fleets[id])
	}
}

func (c threeProcesses) stop(ids ...int) {
	for _, id := range ids {
		c.machines[id].check(c.fleets[id].Close())
	}
}

// produce begins to write a record to partition 0 through one of the brokers, and creates the topic if it may.
func (c threeProcesses) produce(t *testing.T, id int, topic, value string) <-chan error {
	client := c.machines[id].seedClient(c.fleets[id], kgo.AllowAutoTopicCreation(), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return time.Millisecond }))
	outcome := make(chan error, 1)
	client.Produce(t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}, func(_ *kgo.Record, err error) { outcome <- err })
	return outcome
}

func TestAnEarlyClientDoesNotCreateASeededTopic(t *testing.T) {
	const seed = "topics: [{name: t, partitions: 2, replicas: 3, records: [x, y]}, u:2:3]"
	inThreeProcesses(t, func(t *testing.T, c threeProcesses) {
		c.start("{}", 1, 2, 3)
		c.await(1, 2, 3)
		c.stop(3, 2, 1)
		c.start(seed, 1, 2)
		time.Sleep(20 * time.Second) // the two serve, and the seed waits for the third
		m := c.machines[1]
		early, created := c.produce(t, 1, "t", "early"), make(chan error, 1)
		admin := kadm.NewClient(m.seedClient(c.fleets[1]))
		go func() { created <- second(admin.CreateTopic(t.Context(), 1, 1, nil, "u")) }()
		m.check(<-c.produce(t, 1, "other", "not held up"))
		time.Sleep(2 * time.Second)

		c.start(seed, 3)
		c.await(1, 2, 3)
		m.check(<-early)
		m.holdsRecords(c.fleets[1], "t", "0@0:x 0@1:early 1@0:y")
		if err := <-created; err == nil || c.fleets[1].Metadata().TopicNamed("u").Len() != 2 {
			t.Errorf("creating u: got %v, want it to exist with the seed's two partitions", err)
		}
	})
}

// The first leader has no seed, and so stands for one that dies before it has written anything.
func TestAnEarlyClientComesAfterTheSeedOnTheNextLeader(t *testing.T) {
	for name, wait := range map[string]time.Duration{"during the start": 5 * time.Second, "long after it": 5 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			inThreeProcesses(t, func(t *testing.T, c threeProcesses) {
				c.start("topics: [t:1:3]", 1, 2, 3)
				c.await(1, 2, 3)
				leader := int(c.fleets[1].Metadata().TopicNamed("t").Partition(0).Leader)
				followers := []int{leader%3 + 1, (leader+1)%3 + 1}
				for _, id := range followers {
					c.stop(id)
					c.start("topics: [{name: t, replicas: 3, records: [x, y]}]", id)
					time.Sleep(wait)
				}
				c.stop(leader)
				m := c.machines[followers[0]]
				m.check(<-c.produce(t, followers[0], "t", "early"))
				m.holdsRecords(c.fleets[followers[0]], "t", "0@0:x 0@1:y 0@2:early")
			})
		})
	}
}

func TestASeedThatWaitsForBrokersHoldsUpNoWriteToItsOtherTopics(t *testing.T) {
	const first = "{name: t, replicas: 3, records: [x]}"
	inThreeProcesses(t, func(t *testing.T, c threeProcesses) {
		c.start("topics: ["+first+"]", 1, 2, 3)
		c.await(1, 2, 3)
		c.stop(3, 2, 1)
		c.start("topics: ["+first+", u:1:3]", 1, 2)
		time.Sleep(20 * time.Second)
		select {
		case err := <-c.produce(t, 1, "t", "later"):
			c.machines[1].check(err)
		case <-time.After(time.Minute):
			t.Fatal("the write is held up")
		}
		c.machines[1].holdsRecords(c.fleets[1], "t", "0@0:x 0@1:later")
	})
}

func TestATransactionsMarkerDoesNotTakeTheSeedsPlace(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		f := m.await(m.start(m.seeded(1, "", batchEach(1, "producer", ""))))
		partition := []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{0}}}
		aborts := []kmsg.WriteTxnMarkersRequestMarker{{ProducerID: 1, Topics: partition}, {ProducerID: 2, Topics: partition}}
		m.check(second(f.Ask(t.Context(), 1, &kmsg.WriteTxnMarkersRequest{Markers: aborts})))
		for _, step := range [][2]string{{"x", "0@2:x"}, {"x, y, z", "0@2:x 0@3:y 0@4:z"}, {"x, y, z", "0@2:x 0@3:y 0@4:z"}} {
			m.check(f.Close())
			f = m.await(m.start(m.seeded(1, "", batchEach(1, "producer", step[0]))))
			m.holdsRecords(f, "t", step[1])
		}
	})
}

// The seed's write needs all three replicas, and the console's only the leader.
func TestAConsoleWriteDoesNotTakeTheSeedsPlace(t *testing.T) {
	const seed = "topics: [{name: t, replicas: 3, configs: {min.insync.replicas: 3}, records: [%s]}]"
	inThreeProcesses(t, func(t *testing.T, c threeProcesses) {
		c.start(fmt.Sprintf(seed, ""), 1, 2, 3)
		c.await(1, 2, 3)
		c.stop(3)
		for id := 1; id <= 2; id++ {
			c.stop(id)
			c.start(fmt.Sprintf(seed, "x"), id)
			time.Sleep(2 * time.Minute)
		}
		write := admin.Production{Topic: "t", Record: record.Record{Value: []byte("later")}, Acks: 1, Count: 1}
		for id := 1; id <= 2; id++ {
			if _, err := admin.Produce(t.Context(), relay.Admin(c.fleets[id].Inspect()), write); err == nil || !strings.Contains(err.Error(), "the seed") {
				t.Errorf("through broker %d: got %v, want to hear of the seed", id, err)
			}
		}
		c.start(fmt.Sprintf(seed, "x"), 3)
		time.Sleep(time.Minute)
		c.machines[1].check(second(admin.Produce(t.Context(), relay.Admin(c.fleets[1].Inspect()), write)))
		c.machines[1].holdsRecords(c.fleets[1], "t", "0@0:x 0@1:later")
	})
}

func TestALeaderThatWaitsForTheTierHoldsUpNoWriteToOtherSeededPartitions(t *testing.T) {
	const (
		settings = "remote.log.storage.url=file:///tier remote.log.manager.task.interval.ms=100"
		tiered   = "{name: t, configs: {remote.storage.enable: true, local.retention.ms: 1}, records: [x]}"
		seed     = "topics: [" + tiered + ", {name: u, records: [x]}]"
	)
	onOneMachine(t, func(t *testing.T, m *machine) {
		f := m.await(m.start(m.seeded(1, settings, seed)))
		time.Sleep(10 * time.Minute)
		m.check(f.Close())
		m.check(m.disk.Remove("data/t-0/00000000000000000001.origin"))
		m.check(m.disk.RemoveAll("/tier"))
		f = m.await(m.start(m.seeded(1, settings, seed)))
		later, written := &kgo.Record{Topic: "u", Value: []byte("later")}, make(chan error, 1)
		m.seedClient(f).Produce(t.Context(), later, func(_ *kgo.Record, err error) { written <- err })
		select {
		case err := <-written:
			m.check(err)
		case <-time.After(time.Minute):
			t.Fatal("the write is held up")
		}
		m.holdsRecords(f, "u", "0@0:x 0@1:later")
	})
}
