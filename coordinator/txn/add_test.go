package txn

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/replica"
)

func TestAdditionWaitsForThePreviousTransactionsMarkers(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f *fixture, p *client) {
		p.write("a", "t")
		release := f.HoldCommits("t")
		p.finish(commit)

		refused := inBackground(func() error { return p.add("u") })
		sleep(parkTime - time.Millisecond)
		equal(t, "the replies just before the wait ends", len(refused), 0)
		sleep(time.Millisecond)
		equal(t, "the replies when it ends", len(refused), 1)
		wantErr(t, "the addition that has waited in vain", <-refused, kerr.ConcurrentTransactions)

		served := inBackground(func() error { return p.add("u") })
		sleep(parkTime / 2)
		release()
		equal(t, "the replies once the markers are written", len(served), 1)
		wantErr(t, "the addition that has waited for them", <-served, nil)
		p.write("b", "u")
		p.finish(abort)
		f.wantLog("t", "a commit")
		f.wantLog("u", "b abort")
	})
}

func TestVerificationDoesNotWaitForMarkers(t *testing.T) {
	withCoordinator(t, func(t *testing.T, f *fixture) {
		p := f.start(olderFlow, "p")
		p.write("a", "t")
		f.HoldCommits("t")
		p.finish(commit)
		began := time.Now()
		wantErr(t, "a batch that arrives after the decision", p.produce("x", "u"), kerr.ConcurrentTransactions)
		equal(t, "the wait", time.Since(began), 0)
	})
}

func TestRepeatedAdditionWritesNoRecord(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f *fixture, p *client) {
		f.must(p.add("t"))
		f.RefuseAppends(stateTopic)
		wantErr(t, "the same partition", p.add("t"), nil)
		wantErr(t, "another partition", p.add("u"), kerr.CoordinatorNotAvailable)
		equal(t, "the partitions", p.status().Partitions, []replica.TopicPartition{{Topic: "t"}})
	})
}

func TestTransactionHoldsABoundedNumberOfPartitions(t *testing.T) {
	withCoordinator(t, func(t *testing.T, f *fixture) {
		var topics []string
		for i := range 1100 {
			topics = append(topics, fmt.Sprintf("%0249d", i))
			f.CreateTopic(topics[i], 1)
		}
		p := f.start(olderFlow, "p")
		wantErr(t, "1,000 topics with the longest names", p.add(topics[:1000]...), nil)
		wantErr(t, "1,100 of them", p.add(topics...), kerr.PolicyViolation)
		equal(t, "the partitions in the transaction", len(p.status().Partitions), 1000)
	})
}
