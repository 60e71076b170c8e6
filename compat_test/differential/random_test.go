package main

import (
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/randomwalk"
)

func TestOnlyAListedDifferenceIsExcused(t *testing.T) {
	const (
		begin  = "> InitProducerID@5 TransactionalID=$x"
		end    = "> EndTxn@5 TransactionalID=$x ProducerID=#pid1 ProducerEpoch=1"
		fenced = "ErrorCode=PRODUCER_FENCED"
		one    = "HighWatermark=4 AbortedTransactions=[{ProducerID=#pid1}]"
		two    = "HighWatermark=4 AbortedTransactions=[{ProducerID=#pid1 FirstOffset=2} {ProducerID=#pid1}]"
	)
	all := []string{"kafka-crashes", "stale-epoch", "aborted-list"}
	for name, tc := range map[string]struct {
		epoch, request, kafka, got string
		listed                     []string
		want                       string // the id, or "" if the difference is unlisted
		compared                   int
	}{
		"a crash":                 {"1", end, "closed", fenced, all, "kafka-crashes", 2},
		"a crash, not listed":     {"1", end, "closed", fenced, all[1:], "", 2},
		"the other's crash":       {"1", end, fenced, "closed", all, "", 2},
		"a stale epoch is fenced": {"2", end, "ok", fenced, all, "stale-epoch", 2},
		"a live epoch is fenced":  {"1", end, "ok", fenced, all, "", 2},
		"a shorter aborted list":  {"1", "> Fetch@4", two, one, all, "aborted-list", 3},
		"a longer aborted list":   {"1", "> Fetch@4", one, two, all, "", 2},
		"more than the list":      {"1", "> Fetch@4", two, one + " LastStableOffset=1", all, "", 2},
	} {
		play := func(answer string) []randomwalk.Step {
			return []randomwalk.Step{{Text: begin, Answer: "ProducerID=#pid1 ProducerEpoch=" + tc.epoch}, {Text: tc.request, Answer: answer}, {Text: "topic $t"}}
		}
		v := judge(play(tc.kafka), play(tc.got), tc.listed)
		if v.listed[1] != tc.want || (v.unlisted != nil) != (tc.want == "") || v.compared != tc.compared {
			t.Errorf("%s: got %+v, want %q after %d steps", name, v, tc.want, tc.compared)
		}
	}
}
