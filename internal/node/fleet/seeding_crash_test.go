package fleet

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/protocol/record"
)

// batchEach returns a seed whose topic t takes one record in each batch. With fewer records, it leaves what a crash would.
func batchEach(replicas int, codec, records string) string {
	const text = "topics: [{name: t, replicas: %d, configs: {max.message.bytes: 120, compression.type: %s}, records: [%s]}]"
	return fmt.Sprintf(text, replicas, codec, records)
}

func TestAStartFinishesAPartitionThatWasSeededInPart(t *testing.T) {
	const whole = "0@0:x 0@1:y 0@2:z"
	for name, tc := range map[string]struct {
		brokers           int
		codec, left, want string
		deleted           bool
	}{
		"one batch":              {brokers: 1, codec: "producer", left: "x", want: whole},
		"two, on three replicas": {brokers: 3, codec: "producer", left: "x, y", want: whole},
		"compressed":             {brokers: 1, codec: "gzip", left: "x", want: whole},
		"all":                    {brokers: 1, codec: "producer", left: "x, y, z", want: whole},
		"another's record":       {brokers: 1, codec: "producer", left: "x, q", want: "0@0:x 0@1:q"},
		"deleted since":          {brokers: 1, codec: "producer", left: "x", deleted: true},
	} {
		t.Run(name, func(t *testing.T) {
			onOneMachine(t, func(t *testing.T, m *machine) {
				f := m.await(m.start(m.seeded(tc.brokers, "", batchEach(tc.brokers, tc.codec, tc.left))))
				if tc.deleted {
					m.check(second(kadm.NewClient(m.seedClient(f)).DeleteRecords(t.Context(), kadm.Offsets{"t": {0: {Topic: "t", At: 1}}})))
				}
				m.check(f.Close())
				f = m.await(m.start(m.seeded(tc.brokers, "", batchEach(tc.brokers, tc.codec, "x, y, z"))))
				m.holdsRecords(f, "t", tc.want)
				if strings.Contains(m.logged(), "a part of the seed") {
					t.Errorf("the start gave up:\n%s", m.logged())
				}
			})
		})
	}
}

func TestTheNextLeaderFinishesTheSeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, machines, fleets := memnet.New(), map[int]*machine{}, map[int]*Fleet{}
		start := func(id int, records string) {
			settings := fmt.Sprintf("%s node.id=%d listeners=PLAINTEXT://h%[2]d:9092", threeVoters, id)
			fleets[id] = machines[id].start(machines[id].seeded(0, settings, batchEach(3, "producer", records)))
		}
		for id := 1; id <= 3; id++ {
			machines[id] = newMachine(t, network, fmt.Sprint("h", id))
			start(id, "x")
		}
		for id, f := range fleets {
			machines[id].await(f)
		}
		// The leader stands for one that has got no further than the first batch, while its followers start.
		leader := int(fleets[1].Metadata().TopicNamed("t").Partition(0).Leader)
		followers := []int{leader%3 + 1, (leader+1)%3 + 1}
		for _, id := range followers {
			machines[id].check(fleets[id].Close())
			start(id, "x, y, z")
			time.Sleep(5 * time.Second)
		}
		machines[leader].check(fleets[leader].Close())
		for _, id := range followers {
			machines[id].await(fleets[id])
		}
		machines[followers[0]].holdsRecords(fleets[followers[0]], "t", "0@0:x 0@1:y 0@2:z")
	})
}

// The producer sends without a pause, as in TestAnEagerProducerComesAfterTheSeed.
func TestAProducerThatIsEarlyComesAfterTheSeed(t *testing.T) {
	batch, err := record.NewCodecs().Build(record.Plain(record.None), []record.Record{{Timestamp: -1, Value: []byte("early")}})
	if err != nil {
		t.Fatal(err)
	}
	topic := kmsg.ProduceRequestTopic{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}
	req := &kmsg.ProduceRequest{Version: 3, Acks: 1, Topics: []kmsg.ProduceRequestTopic{topic}}
	onOneMachine(t, func(t *testing.T, m *machine) {
		m.check(m.await(m.start(m.seeded(1, "", "topics: [t]"))).Close())
		// Hashing the users' passwords keeps the seed from its records for a while.
		f := m.start(m.seeded(1, "", "{topics: [{name: t, records: [first]}], users: [{name: a, password: b}, {name: c, password: d}]}"))
		if !producesOnce(t.Context(), m.host, f.Addrs()[0], kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)) {
			t.Fatal("the connection failed")
		}
		m.holdsRecords(m.await(f), "t", "0@0:first 0@1:early")
	})
}
