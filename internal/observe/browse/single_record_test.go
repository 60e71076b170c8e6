package browse_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/sim"
)

const firstRecord = "topics/t/partitions/0/records/0"

func TestARecordIsRefusedOnceAnotherHasItsOffset(t *testing.T) {
	const produce = `POST topics/t/records {"key":"k","value":%q,"headers":[{"key":"h","value":"v"}],"acks":1}`
	for name, tc := range map[string]struct {
		// before runs ahead of the first record, and lose makes the cluster forget it.
		before, lose func(*sim.Server)
	}{
		"the topic is made again": {lose: func(s *sim.Server) {
			s.Want("DELETE topics/t", 204, "")
			s.Want(`POST topics {"name":"t","partitions":1}`, 201, "")
		}},
		"a reset": {lose: func(s *sim.Server) { s.Want("POST reset", 204, "") }},
		"an unclean election": {
			before: func(s *sim.Server) {
				s.Want(`PATCH topics/t/configs {"set":{"unclean.leader.election.enable":"true","min.insync.replicas":"1"}}`, 204, "")
				_, follower := rolesOfFirstPartition(s)
				s.Want(fmt.Sprintf(`POST faults {"kind":"hold","broker":%d}`, follower), 201, "")
			},
			lose: func(s *sim.Server) {
				leader, follower := rolesOfFirstPartition(s)
				s.Want(fmt.Sprintf(`POST faults {"kind":"kill","broker":%d}`, leader), 201, "")
				s.Await("topics/t/partitions", fmt.Sprintf(`"leader":%d`, follower))
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:2"}}, func(_ *testing.T, s *sim.Server) {
				if tc.before != nil {
					tc.before(s)
				}
				s.Want(fmt.Sprintf(produce, "old"), 201, `"offset":0`)
				s.Await(firstRecord, "old")
				pinned := "?checksum=" + readPage(s, "").Records[0].Checksum
				routes := []string{"", "/key", "/value", "/headers/0"}
				for _, route := range routes {
					s.Want("GET "+firstRecord+route+pinned, 200, "")
				}

				tc.lose(s)
				s.Await(firstRecord, "the committed records end before 0")
				s.Want(fmt.Sprintf(produce, "new"), 201, `"offset":0`)
				s.Await(firstRecord+"/value", "new")
				for _, route := range routes {
					s.Want("GET "+firstRecord+route+pinned, 404, "now holds another one")
				}
			})
		})
	}
}

func TestACompactedRecordIsRefusedAndItsNeighbourKeepsItsChecksum(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3}, func(_ *testing.T, s *sim.Server) {
		s.Want(`POST topics {"name":"t","partitions":1,"configs":`+
			`{"cleanup.policy":"compact","segment.ms":"1000","min.cleanable.dirty.ratio":"0","max.compaction.lag.ms":"1000"}}`, 201, "")
		s.Want(`POST topics/t/records {"key":"k","value":"v","count":2}`, 201, "")
		listed := readPage(s, "").Records
		s.Await(firstRecord+"/value?checksum="+listed[0].Checksum, "compaction has removed")
		s.Want("GET topics/t/partitions/0/records/1/value?checksum="+listed[1].Checksum, 200, "v")
	})
}

func TestEveryFieldOfARecordCanBeDownloaded(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:1"}, Settings: []string{"message.max.bytes=16777216"}}
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		large := bytes.Repeat([]byte{0, 0xff, 7}, 3<<20) // more than one piece
		sent := &kgo.Record{Key: []byte{0xfe, 0}, Headers: []kgo.RecordHeader{
			{Key: "same", Value: []byte(" a\n")}, {Key: "same", Value: large}, {Key: "empty", Value: []byte{}}, {Key: "null"},
		}}
		odd := &kgo.Record{Headers: []kgo.RecordHeader{{Key: "a\xff"}}}
		must.NoError(t, s.Client(kgo.ProducerBatchMaxBytes(16<<20)).ProduceSync(t.Context(), sent, odd).FirstErr())
		for route, want := range map[string][]byte{"/key": sent.Key, "/headers/0": []byte(" a\n"), "/headers/1": large, "/headers/2": {}} {
			if status, body := s.Send("GET " + firstRecord + route); status != 200 || !bytes.Equal(body, want) {
				t.Errorf("%s: got %d with %d bytes, %.40q", route, status, len(body), body)
			}
		}
		s.Want("GET "+firstRecord+"/value", 404, "tombstone")
		s.Want("GET "+firstRecord+"/headers/3", 404, "header 3 is null")
		s.Want("GET "+firstRecord+"/headers/4", 404, "no header 4")
		s.Want("GET "+firstRecord+"/headers/-1", 400, "the index must be a whole number")
		s.Want("GET "+firstRecord+"?checksum=0000x000", 400, "8 hex digits")
		s.Want("GET topics/t/partitions/0/records/1/key", 404, "key is null")
		sim.Equal(t, "a name that is not UTF-8", sim.Get[browse.Record](s.API, "topics/t/partitions/0/records/1").Headers[0].KeyHex, "61ff")
	})
}
