package browse_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/sim"
)

// rolesOfFirstPartition returns the leader of t-0 and one of its followers.
func rolesOfFirstPartition(s *sim.Server) (leader, follower int) {
	s.T.Helper()
	type partition struct {
		Leader   int
		Replicas []struct{ Broker int }
	}
	p := sim.Get[struct{ Partitions []partition }](s.API, "topics/t/partitions").Partitions[0]
	for _, replica := range p.Replicas {
		if replica.Broker != p.Leader {
			follower = replica.Broker
		}
	}
	return p.Leader, follower
}

func TestEachFieldOfANewRecordHasItsOwnEncoding(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		const headers = `"headers":[{"key":"a","value":"10"},` +
			`{"key":"b","value":"41","encoding":"hex"},{"key":"c","value":"41","encoding":"text"}]`
		for offset, tc := range []struct{ encodings, want string }{
			{``, `["1234" "6162" "10" "A" "41"]`},
			{`"value_encoding":"hex",`, `["1234" "ab" "10" "A" "41"]`},
			{`"key_encoding":"hex",`, `["\x124" "6162" "10" "A" "41"]`},
			{`"encoding":"hex",`, `["\x124" "ab" "\x10" "A" "41"]`},
			{`"encoding":"hex","key_encoding":"text",`, `["1234" "ab" "\x10" "A" "41"]`},
		} {
			s.Want(`POST topics/t/records {`+tc.encodings+`"key":"1234","value":"6162",`+headers+`}`, 201, "")
			var fields [][]byte
			for _, route := range []string{"key", "value", "headers/0", "headers/1", "headers/2"} {
				_, body := s.Send(fmt.Sprintf("GET topics/t/partitions/0/records/%d/%s", offset, route))
				fields = append(fields, body)
			}
			sim.Equal(t, tc.encodings, fmt.Sprintf("%q", fields), tc.want)
		}
		s.Want(`POST topics/t/records {"headers":[{"key":" a "},{"key":"","value":"","encoding":"hex"}]}`, 201, `"offset":5`)
		s.Want("GET topics/t/partitions/0/records/5", 200,
			`[{"key":" a ","value":null},{"key":"","value":{"size":0,"truncated":false,"text":""}}]`)
		s.Want(`POST topics/t/records {"key":"123","key_encoding":"hex"}`, 400, "the key is not hex")
		s.Want(`POST topics/t/records {"headers":[{"key":"id","value":"x","encoding":"hex"}]}`, 400, `header \"id\" is not hex`)
		s.Want(`POST topics/t/records {"value_encoding":"base64"}`, 400, "the encoding of the value must be text or hex")
		s.Want(`POST topics/t/records {"encoding":"base64"}`, 400, "encoding must be text or hex")
	})
}

func TestAWriteThatMayYetAppearSaysSo(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		const produce = `POST topics/t/records {"value":"a"}`
		leader, follower := rolesOfFirstPartition(s)
		s.Want(fmt.Sprintf(`POST faults {"kind":"hold","broker":%d}`, follower), 201, "")
		s.Want(produce, 504, `"write":{"outcome":"uncommitted","partition":0,"leader_epoch":0}`)

		// The follower that is not held has the record, and so it outlasts the leader that never acknowledged it.
		answer := make(chan []byte)
		go func() {
			_, body := s.Send(produce)
			answer <- body
		}()
		time.Sleep(time.Second)
		s.Want(fmt.Sprintf(`POST topics/t/partitions/0/leader {"broker":%d}`, 6-leader-follower), 204, "")
		var failure struct{ Write struct{ Outcome string } }
		must.NoError(t, json.Unmarshal(<-answer, &failure))
		sim.Equal(t, "a write during a move of the leader", failure.Write.Outcome, "unknown")
		s.Want("DELETE faults", 204, "")
		s.Await("topics/t/partitions/0/records/1", `"text":"a"`)

		s.Want(fmt.Sprintf(`POST faults {"kind":"pause","broker":%d}`, 6-leader-follower), 201, "")
		s.Want(produce, 503, `"outcome":"unknown"`)
	})
}
