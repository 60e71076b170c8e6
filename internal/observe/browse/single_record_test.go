package browse_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/sim"
)

const firstRecord = "topics/t/partitions/0/records/0"

func TestARecordIsRefusedOnceAnotherHasItsOffset(t *testing.T) {
	const produce = `POST topics/t/records {"key":"k","value":%q,"headers":[{"key":"h","value":"v"}],"acks":1}`
	for name, tc := range map[string]struct {
		// before runs ahead of the first record, and lose makes the cluster forget it.
		before, lose func(*rig)
	}{
		"the topic is made again": {lose: func(r *rig) {
			r.Want("DELETE topics/t", 204, "")
			r.Want(`POST topics {"name":"t","partitions":1}`, 201, "")
		}},
		"a reset": {lose: func(r *rig) { r.Want("POST reset", 204, "") }},
		"an unclean election": {
			before: func(r *rig) {
				r.Want(`PATCH topics/t/configs {"set":{"unclean.leader.election.enable":"true","min.insync.replicas":"1"}}`, 204, "")
				_, follower := r.rolesOfFirstPartition()
				r.Want(fmt.Sprintf(`POST faults {"kind":"hold","broker":%d}`, follower), 201, "")
			},
			lose: func(r *rig) {
				leader, follower := r.rolesOfFirstPartition()
				r.Want(fmt.Sprintf(`POST faults {"kind":"kill","broker":%d}`, leader), 201, "")
				r.Await("topics/t/partitions", fmt.Sprintf(`"leader":%d`, follower))
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				if tc.before != nil {
					tc.before(r)
				}
				r.Want(fmt.Sprintf(produce, "old"), 201, `"offset":0`)
				r.Await(firstRecord, "old")
				pinned := "?checksum=" + r.browse("").Records[0].Checksum
				routes := []string{"", "/key", "/value", "/headers/0"}
				for _, route := range routes {
					r.Want("GET "+firstRecord+route+pinned, 200, "")
				}

				tc.lose(r)
				r.Await(firstRecord, "the committed records end before 0")
				r.Want(fmt.Sprintf(produce, "new"), 201, `"offset":0`)
				r.Await(firstRecord+"/value", "new")
				for _, route := range routes {
					r.Want("GET "+firstRecord+route+pinned, 404, "now holds another one")
				}
			}, kserve.Topic("t", 1, 2))
		})
	}
}

func TestACompactedRecordIsRefusedAndItsNeighbourKeepsItsChecksum(t *testing.T) {
	run(t, func(r *rig) {
		r.Want(`POST topics {"name":"t","partitions":1,"configs":`+
			`{"cleanup.policy":"compact","segment.ms":"1000","min.cleanable.dirty.ratio":"0","max.compaction.lag.ms":"1000"}}`, 201, "")
		r.Want(`POST topics/t/records {"key":"k","value":"v","count":2}`, 201, "")
		listed := r.browse("").Records
		r.Await(firstRecord+"/value?checksum="+listed[0].Checksum, "compaction has removed")
		r.Want("GET topics/t/partitions/0/records/1/value?checksum="+listed[1].Checksum, 200, "v")
	})
}

func TestEveryFieldOfARecordCanBeDownloaded(t *testing.T) {
	run(t, func(r *rig) {
		large := bytes.Repeat([]byte{0, 0xff, 7}, 3<<20) // more than one piece
		sent := &kgo.Record{Key: []byte{0xfe, 0}, Headers: []kgo.RecordHeader{
			{Key: "same", Value: []byte(" a\n")}, {Key: "same", Value: large}, {Key: "empty", Value: []byte{}}, {Key: "null"},
		}}
		odd := &kgo.Record{Headers: []kgo.RecordHeader{{Key: "a\xff"}}}
		must.NoError(r.t, r.client(kgo.ProducerBatchMaxBytes(16<<20)).ProduceSync(r.t.Context(), sent, odd).FirstErr())
		for route, want := range map[string][]byte{"/key": sent.Key, "/headers/0": []byte(" a\n"), "/headers/1": large, "/headers/2": {}} {
			if status, body := r.Send("GET " + firstRecord + route); status != 200 || !bytes.Equal(body, want) {
				t.Errorf("%s: got %d with %d bytes, %.40q", route, status, len(body), body)
			}
		}
		r.Want("GET "+firstRecord+"/value", 404, "tombstone")
		r.Want("GET "+firstRecord+"/headers/3", 404, "header 3 is null")
		r.Want("GET "+firstRecord+"/headers/4", 404, "no header 4")
		r.Want("GET "+firstRecord+"/headers/-1", 400, "the index must be a whole number")
		r.Want("GET "+firstRecord+"?checksum=0000x000", 400, "8 hex digits")
		r.Want("GET topics/t/partitions/0/records/1/key", 404, "key is null")
		equal(r, "a name that is not UTF-8", sim.Get[browse.Record](r.API, "topics/t/partitions/0/records/1").Headers[0].KeyHex, "61ff")
	}, kserve.Topic("t", 1, 1), kserve.Set("message.max.bytes", "16777216"))
}
