package replica

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/record"
)

func TestWhichErrorsHoldBackTheNextBatch(t *testing.T) {
	batch := func(epoch int16, sequence int32) record.Batch {
		b, err := record.NewCodecs().Build(record.BatchHeader{ProducerID: 7, ProducerEpoch: epoch, BaseSequence: sequence}, []record.Record{{}})
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	for name, tc := range map[string]struct {
		err   error
		next  record.Batch
		after time.Duration
		want  bool
	}{
		"too few replicas":        {err: kerr.NotEnoughReplicas, next: batch(0, 1), want: true},
		"markers still in flight": {err: kerr.ConcurrentTransactions, next: batch(0, 1), want: true},
		"the retry itself":        {err: kerr.NotEnoughReplicas, next: batch(0, 0)},
		"a new epoch":             {err: kerr.NotEnoughReplicas, next: batch(1, 1)},
		"long ago":                {err: kerr.NotEnoughReplicas, next: batch(0, 1), after: retryMemory},
		"never to be retried":     {err: kerr.InvalidTxnState, next: batch(0, 1)},
		"accepted":                {next: batch(0, 1)},
	} {
		var r pendingRetries
		r.note(batch(0, 0), tc.err, t0)
		if got := r.overtakes(tc.next, t0.Add(tc.after)); got != tc.want {
			t.Errorf("%s: overtakes is %v", name, got)
		}
	}
}
