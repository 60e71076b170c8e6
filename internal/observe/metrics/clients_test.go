package metrics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestRequestsAndTheirBytes(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Topics: []string{"t:1:1", "other:1:1"}}, func(t *testing.T, s *sim.Server) {
		const api = ` api="Produce" source="client"`
		produce(s, "t", 2)
		produce(s, "other", 1)
		size := await(s, "three records are produced", sums{
			"requests_total" + api: 3, "request_duration_seconds_bucket" + api + ` le="1"`: 3, "request_errors_total" + api: absent,
			`topic_produced_records_total topic="t"`: 2, "broker_produced_records_total": 3, "broker_consumed_bytes_total": 0,
		}).sum(`partition_size_bytes topic="t"`)

		must.NoError(t, s.Client(kgo.ConsumeTopics("t")).PollFetches(t.Context()).Err())
		await(s, "two are consumed", sums{
			`topic_produced_bytes_total topic="t"`: size, "broker_produced_bytes_total": size / 2 * 3,
			`topic_consumed_bytes_total topic="t"`: size, `topic_consumed_bytes_total topic="other"`: 0, "broker_consumed_bytes_total": size,
		})

		s.Inject(fault.Fault{Kind: fault.Error, API: "Produce", Error: "NOT_ENOUGH_REPLICAS", Times: 1})
		s.Inject(fault.Fault{Kind: fault.Delay, API: "Produce", Delay: fault.Duration(2 * time.Second), Times: 1})
		produce(s, "other", 1)
		await(s, "one is refused, and its retry is slow", sums{
			"requests_total" + api: 5, "request_errors_total" + api + ` error="NOT_ENOUGH_REPLICAS"`: 1, "broker_produced_records_total": 4,
			"request_duration_seconds_bucket" + api + ` le="1"`: 4, "request_duration_seconds_bucket" + api + ` le="2.5"`: 5,
			"request_duration_seconds_sum" + api: 2,
		})

		_, err := s.Admin.DeleteTopic(t.Context(), "other")
		must.NoError(t, err)
		await(s, "a topic is deleted", sums{`topic_produced_records_total topic="other"`: absent, "broker_produced_records_total": 4})
	})
}

func TestConnections(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{}, func(t *testing.T, s *sim.Server) {
		before := await(s, "at first", sums{"connections_refused_total": 0})
		open, accepted := before.sum("connections"), before.sum("connections_accepted_total")
		conn, err := s.Dial(t.Context(), "tcp", s.Addrs()[0])
		must.NoError(t, err)
		defer conn.Close()
		await(s, "a client connects", sums{"connections": open + 1, "connections_accepted_total": accepted + 1})
		_, err = conn.Write([]byte("GET / HTTP/1.1\r\n\r\n"))
		must.NoError(t, err)
		await(s, "it speaks another protocol", sums{"connections": open, "connections_accepted_total": accepted + 1, "connections_refused_total": 1})
	})
}

func TestGroupLag(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(_ *testing.T, s *sim.Server) {
		const lag = `group_lag_records group="billing" topic="t"`
		produce(s, "t", 5)
		commit(s, "billing", 2, "t")
		await(s, "the group commits", sums{lag: 3})
		produce(s, "t", 1)
		await(s, "a record comes", sums{lag: 4})
		commit(s, "billing", 6, "t")
		await(s, "the group catches up", sums{lag: 0})
	})
}

func TestAnyGroupNameMakesASeriesOfItsOwn(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Topics: []string{"t:1:1"}}, func(t *testing.T, s *sim.Server) {
		long := strings.Repeat("é", 5000)
		names := []string{"a\"} 1\nkserve_node_up 7\\", "\xfe", "\xff", long + "1", long + "2"}
		produce(s, "t", 1)
		for _, name := range names {
			commit(s, name, 0, "t")
		}
		p := await(s, "each has committed", sums{"group_lag_records": float64(len(names)), "node_up": 1})
		for line := range strings.Lines(string(p)) {
			if len(line) > 1000 {
				t.Errorf("a line has %d bytes: %.80s", len(line), line)
			}
		}
	})
}

func TestOpenTransactions(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Topics: []string{"t:1:1"}}, func(t *testing.T, s *sim.Server) {
		client := s.Client(kgo.TransactionalID("id"))
		must.NoError(t, client.BeginTransaction())
		must.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord("value")).FirstErr())
		time.Sleep(10 * time.Second)
		p := await(s, "one is open", sums{
			"transactions_open": 1, `partition_high_watermark_offset topic="t"`: 1, `partition_last_stable_offset topic="t"`: 0,
		})
		if age := p.sum("transactions_oldest_age_seconds"); age < 10 || age > 11 {
			t.Errorf("after ten seconds, its age is %v", age)
		}
		must.NoError(t, client.EndTransaction(t.Context(), kgo.TryCommit))
		await(s, "it is committed", sums{
			"transactions_open": 0, "transactions_oldest_age_seconds": 0,
			`partition_last_stable_offset topic="t"`: 2, `topic_produced_records_total topic="t"`: 1,
		})
	})
}
