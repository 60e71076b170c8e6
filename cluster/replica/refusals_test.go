package replica

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/record"
)

func TestWhichRefusalsHoldBackTheNextBatch(t *testing.T) {
	batch := func(epoch int16, sequence int32) record.Batch {
		b, err := record.NewCodecs().Build(record.BatchHeader{ProducerID: 7, ProducerEpoch: epoch, BaseSequence: sequence}, []record.Record{{}})
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	for name, tc := range map[string]struct {
		refusal error
		next    record.Batch
		after   time.Duration
		want    bool
	}{
		"too few replicas":        {refusal: kerr.NotEnoughReplicas, next: batch(0, 1), want: true},
		"markers still in flight": {refusal: kerr.ConcurrentTransactions, next: batch(0, 1), want: true},
		"the retry itself":        {refusal: kerr.NotEnoughReplicas, next: batch(0, 0)},
		"a new epoch":             {refusal: kerr.NotEnoughReplicas, next: batch(1, 1)},
		"long ago":                {refusal: kerr.NotEnoughReplicas, next: batch(0, 1), after: refusalMemory},
		"never to be retried":     {refusal: kerr.InvalidTxnState, next: batch(0, 1)},
		"accepted":                {next: batch(0, 1)},
	} {
		var r refusals
		r.note(batch(0, 0), tc.refusal, t0)
		if got := r.overtakes(tc.next, t0.Add(tc.after)); got != tc.want {
			t.Errorf("%s: overtakes is %v", name, got)
		}
	}
}
