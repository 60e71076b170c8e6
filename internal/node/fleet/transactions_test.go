package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kserve-broker/kserve/internal/fault"
)

// transactor writes transactions with the id x.
type transactor struct {
	*kgo.Client
	m *machine
}

func (c transactor) write(topic, value string) error {
	return c.ProduceSync(c.m.t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr()
}

func (c transactor) begin(topic, value string) error {
	c.m.check(c.BeginTransaction())
	return c.write(topic, value)
}

func (c transactor) commit(topic, value string) {
	c.m.t.Helper()
	c.m.check(c.begin(topic, value))
	c.m.check(c.EndTransaction(c.m.t.Context(), kgo.TryCommit))
}

// inBothFlows runs a story with a client of transaction.version 2, and with one from before it.
func inBothFlows(t *testing.T, brokers int, story func(m *machine, f *Fleet, newClient func() transactor)) {
	for name, versions := range map[string]*kversion.Versions{"implicit": kversion.Stable(), "older": kversion.V3_7_0()} {
		t.Run(fmt.Sprint(name, brokers), func(t *testing.T) {
			onOneMachine(t, func(_ *testing.T, m *machine) {
				f := m.await(m.start(m.seeded(brokers, "", "topics: [a, b]")))
				story(m, f, func() transactor {
					return transactor{m.seedClient(f, kgo.TransactionalID("x"), kgo.MaxVersions(versions), kgo.RecordRetries(20)), m}
				})
			})
		})
	}
}

func TestATransactionThatIsOpenAcrossAResetFailsAsAWhole(t *testing.T) {
	for brokers, resets := range map[int]int{1: 1, 3: 2} {
		inBothFlows(t, brokers, func(m *machine, f *Fleet, newClient func() transactor) {
			c := newClient()
			m.check(c.begin("a", "debit"))
			for range resets {
				m.check(f.Reset(m.t.Context()))
			}
			if c.write("b", "credit") == nil {
				m.t.Error("the transaction went on without its first write")
			}
			if c.EndTransaction(m.t.Context(), kgo.TryCommit) == nil {
				m.t.Error("the transaction was committed")
			}
			m.check(c.EndTransaction(m.t.Context(), kgo.TryAbort))
			c.commit("b", "next")
			m.holdsRecords(f, "b", "0@0:next")
		})
	}
}

func TestATransactionThatTimedOutStaysAbortedAcrossAReset(t *testing.T) {
	inBothFlows(t, 1, func(m *machine, f *Fleet, newClient func() transactor) {
		c := newClient()
		m.check(c.begin("a", "debit"))
		time.Sleep(2 * time.Minute)
		m.check(f.Reset(m.t.Context()))
		if c.write("b", "credit") == nil {
			m.t.Error("the transaction went on without its first write")
		}
	})
}

func TestAFencedProducerStaysFencedAcrossAReset(t *testing.T) {
	inBothFlows(t, 1, func(m *machine, f *Fleet, newClient func() transactor) {
		fenced, current := newClient(), newClient()
		fenced.commit("a", "old")
		current.commit("a", "old")
		m.check(f.Reset(m.t.Context()))
		if fenced.begin("b", "fenced") == nil {
			m.t.Error("the fenced producer has written")
		}
		current.commit("b", "current")
		m.holdsRecords(f, "b", "0@0:current")
	})
}

func TestAnIdleProducerCarriesOnAfterResetsOfDeadBrokers(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		inBothFlows(t, brokers, func(m *machine, f *Fleet, newClient func() transactor) {
			c := newClient()
			c.commit("a", "old")
			time.Sleep(time.Second)
			for id := range int32(brokers) {
				m.check(second(f.Inject(m.t.Context(), fault.Fault{Kind: fault.Kill, Broker: new(id + 1)})))
				time.Sleep(time.Minute)
			}
			for range 3 {
				m.check(f.Reset(m.t.Context()))
			}
			c.commit("b", "next")
			m.holdsRecords(f, "b", "0@0:next")
		})
	}
}
