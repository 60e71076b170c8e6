package browse_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/kserve-broker/kserve"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/sim"
)

// rolesOfFirstPartition returns the leader of t-0 and one of its followers.
func (r *rig) rolesOfFirstPartition() (leader, follower int) {
	r.t.Helper()
	type partition struct {
		Leader   int
		Replicas []struct{ Broker int }
	}
	p := sim.Get[struct{ Partitions []partition }](r.API, "topics/t/partitions").Partitions[0]
	for _, replica := range p.Replicas {
		if replica.Broker != p.Leader {
			follower = replica.Broker
		}
	}
	return p.Leader, follower
}

func TestEachFieldOfANewRecordHasItsOwnEncoding(t *testing.T) {
	run(t, func(r *rig) {
		const headers = `"headers":[{"key":"a","value":"10"},` +
			`{"key":"b","value":"41","encoding":"hex"},{"key":"c","value":"41","encoding":"text"}]`
		for offset, tc := range []struct{ encodings, want string }{
			{``, `["1234" "6162" "10" "A" "41"]`},
			{`"value_encoding":"hex",`, `["1234" "ab" "10" "A" "41"]`},
			{`"key_encoding":"hex",`, `["\x124" "6162" "10" "A" "41"]`},
			{`"encoding":"hex",`, `["\x124" "ab" "\x10" "A" "41"]`},
			{`"encoding":"hex","key_encoding":"text",`, `["1234" "ab" "\x10" "A" "41"]`},
		} {
			r.Want(`POST topics/t/records {`+tc.encodings+`"key":"1234","value":"6162",`+headers+`}`, 201, "")
			var fields [][]byte
			for _, route := range []string{"key", "value", "headers/0", "headers/1", "headers/2"} {
				_, body := r.Send(fmt.Sprintf("GET topics/t/partitions/0/records/%d/%s", offset, route))
				fields = append(fields, body)
			}
			equal(r, tc.encodings, fmt.Sprintf("%q", fields), tc.want)
		}
		r.Want(`POST topics/t/records {"headers":[{"key":" a "},{"key":"","value":"","encoding":"hex"}]}`, 201, `"offset":5`)
		r.Want("GET topics/t/partitions/0/records/5", 200,
			`[{"key":" a ","value":null},{"key":"","value":{"size":0,"truncated":false,"text":""}}]`)
		r.Want(`POST topics/t/records {"key":"123","key_encoding":"hex"}`, 400, "the key is not hex")
		r.Want(`POST topics/t/records {"headers":[{"key":"id","value":"x","encoding":"hex"}]}`, 400, `header \"id\" is not hex`)
		r.Want(`POST topics/t/records {"value_encoding":"base64"}`, 400, "the encoding of the value must be text or hex")
		r.Want(`POST topics/t/records {"encoding":"base64"}`, 400, "encoding must be text or hex")
	}, kserve.Topic("t", 1, 3))
}

func TestAWriteThatMayYetAppearSaysSo(t *testing.T) {
	run(t, func(r *rig) {
		const produce = `POST topics/t/records {"value":"a"}`
		leader, follower := r.rolesOfFirstPartition()
		r.Want(fmt.Sprintf(`POST faults {"kind":"hold","broker":%d}`, follower), 201, "")
		r.Want(produce, 504, `"write":{"outcome":"uncommitted","partition":0,"leader_epoch":0}`)

		// The follower that is not held has the record, and so it outlasts the leader that never acknowledged it.
		answer := make(chan []byte)
		go func() {
			_, body := r.Send(produce)
			answer <- body
		}()
		time.Sleep(time.Second)
		r.Want(fmt.Sprintf(`POST topics/t/partitions/0/leader {"broker":%d}`, 6-leader-follower), 204, "")
		var failure struct{ Write struct{ Outcome string } }
		must.NoError(r.t, json.Unmarshal(<-answer, &failure))
		equal(r, "a write during a move of the leader", failure.Write.Outcome, "unknown")
		r.Want("DELETE faults", 204, "")
		r.Await("topics/t/partitions/0/records/1", `"text":"a"`)

		r.Want(fmt.Sprintf(`POST faults {"kind":"pause","broker":%d}`, 6-leader-follower), 201, "")
		r.Want(produce, 503, `"outcome":"unknown"`)
	}, kserve.Topic("t", 1, 3))
}
