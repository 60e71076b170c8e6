package share

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

func TestThePersisterWaitsForACoordinatorThatCannotWrite(t *testing.T) {
	test(t, func(f *fixture) {
		accept := f.RefuseAppends(stateTopic)
		began := time.Now()
		f.wantError(f.c.Persister().Write(f.t.Context(), f.a, Update{StateEpoch: 1, StartOffset: 3}), kerr.CoordinatorNotAvailable)
		if waited := time.Since(began); waited != RetryLimit {
			t.Errorf("it gave up after %v", waited)
		}

		done := make(chan error)
		go func() { done <- f.c.Persister().Write(f.t.Context(), f.a, Update{StateEpoch: 1, StartOffset: 4}) }()
		time.Sleep(RetryLimit / 2)
		accept()
		f.wantError(<-done, nil)
		f.wantState(f.a, 0, 4)
	})
}

func TestThePersisterAnswersForEachPartitionAndRetriesNoRefusal(t *testing.T) {
	test(t, func(f *fixture) {
		const count = 600 // This is more than run at once.
		topic, began := f.CreateTopic("wide", count), time.Now()
		var inits []Initialization
		var partitions []metadata.PartitionID
		for i := range int32(count + 1) {
			partitions = append(partitions, metadata.PartitionID{Topic: topic, Index: i})
			inits = append(inits, Initialization{Partition: partitions[i], StateEpoch: i, StartOffset: NoOffset})
		}
		errs := f.c.Persister().Initialize(f.t.Context(), "g", inits)
		f.wantError(errors.Join(errs[:count]...), nil)
		f.wantError(errs[count], kerr.UnknownTopicOrPartition)
		f.wantError(errors.Join(f.c.Persister().Delete(f.t.Context(), "g", partitions[7:8])...), nil)
		summaries, errs := f.c.Persister().Summarize(f.t.Context(), "g", partitions)
		f.wantError(errs[count], kerr.UnknownTopicOrPartition)
		if summaries[6].StateEpoch != 6 || summaries[7].StateEpoch != 0 || summaries[count-1].StateEpoch != count-1 || time.Since(began) > 0 {
			t.Errorf("after %v, the summaries begin with %v", time.Since(began), summaries[:9])
		}
	})
}
