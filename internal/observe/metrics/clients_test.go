package metrics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"

	"github.com/kserve-broker/kserve/base/must"
)

func TestRequestsAndTheirBytes(t *testing.T) {
	run(t, []kserve.Option{kserve.Topic("t", 1, 1), kserve.Topic("other", 1, 1)}, func(r *rig) {
		const produce = ` api="Produce" source="client"`
		r.produce("t", 2)
		r.produce("other", 1)
		size := r.await("three records are produced", sums{
			"requests_total" + produce: 3, "request_duration_seconds_bucket" + produce + ` le="1"`: 3, "request_errors_total" + produce: absent,
			`topic_produced_records_total topic="t"`: 2, "broker_produced_records_total": 3, "broker_consumed_bytes_total": 0,
		}).sum(`partition_size_bytes topic="t"`)

		must.NoError(r.t, r.client(kgo.ConsumeTopics("t")).PollFetches(r.t.Context()).Err())
		r.await("two are consumed", sums{
			`topic_produced_bytes_total topic="t"`: size, "broker_produced_bytes_total": size / 2 * 3,
			`topic_consumed_bytes_total topic="t"`: size, `topic_consumed_bytes_total topic="other"`: 0, "broker_consumed_bytes_total": size,
		})

		for _, rule := range []kserve.Rule{{Error: "NOT_ENOUGH_REPLICAS"}, {Delay: 2 * time.Second}} {
			rule.API, rule.Times = "Produce", 1
			_, err := r.Inject(rule)
			must.NoError(r.t, err)
		}
		r.produce("other", 1)
		r.await("one is refused, and its retry is slow", sums{
			"requests_total" + produce: 5, "request_errors_total" + produce + ` error="NOT_ENOUGH_REPLICAS"`: 1, "broker_produced_records_total": 4,
			"request_duration_seconds_bucket" + produce + ` le="1"`: 4, "request_duration_seconds_bucket" + produce + ` le="2.5"`: 5,
			"request_duration_seconds_sum" + produce: 2,
		})

		_, err := r.admin.DeleteTopic(r.t.Context(), "other")
		must.NoError(r.t, err)
		r.await("a topic is deleted", sums{`topic_produced_records_total topic="other"`: absent, "broker_produced_records_total": 4})
	})
}

func TestConnections(t *testing.T) {
	run(t, nil, func(r *rig) {
		before := r.await("at first", sums{"connections_refused_total": 0})
		open, accepted := before.sum("connections"), before.sum("connections_accepted_total")
		conn, err := r.Dial(r.t.Context(), "tcp", r.Addrs()[0])
		must.NoError(r.t, err)
		defer conn.Close()
		r.await("a client connects", sums{"connections": open + 1, "connections_accepted_total": accepted + 1})
		_, err = conn.Write([]byte("GET / HTTP/1.1\r\n\r\n"))
		must.NoError(r.t, err)
		r.await("it speaks another protocol", sums{"connections": open, "connections_accepted_total": accepted + 1, "connections_refused_total": 1})
	})
}

func TestGroupLag(t *testing.T) {
	run(t, []kserve.Option{kserve.Brokers(3), kserve.Topic("t", 1, 3)}, func(r *rig) {
		const lag = `group_lag_records group="billing" topic="t"`
		r.produce("t", 5)
		r.commit("billing", 2, "t")
		r.await("the group commits", sums{lag: 3})
		r.produce("t", 1)
		r.await("a record comes", sums{lag: 4})
		r.commit("billing", 6, "t")
		r.await("the group catches up", sums{lag: 0})
	})
}

func TestAnyGroupNameMakesASeriesOfItsOwn(t *testing.T) {
	run(t, []kserve.Option{kserve.Topic("t", 1, 1)}, func(r *rig) {
		long := strings.Repeat("é", 5000)
		names := []string{"a\"} 1\nkserve_node_up 7\\", "\xfe", "\xff", long + "1", long + "2"}
		r.produce("t", 1)
		for _, name := range names {
			r.commit(name, 0, "t")
		}
		p := r.await("each has committed", sums{"group_lag_records": float64(len(names)), "node_up": 1})
		for line := range strings.Lines(string(p)) {
			if len(line) > 1000 {
				r.t.Errorf("a line has %d bytes: %.80s", len(line), line)
			}
		}
	})
}

func TestOpenTransactions(t *testing.T) {
	run(t, []kserve.Option{kserve.Topic("t", 1, 1)}, func(r *rig) {
		client := r.client(kgo.TransactionalID("id"))
		must.NoError(r.t, client.BeginTransaction())
		must.NoError(r.t, client.ProduceSync(r.t.Context(), kgo.StringRecord("value")).FirstErr())
		time.Sleep(10 * time.Second)
		p := r.await("one is open", sums{
			"transactions_open": 1, `partition_high_watermark_offset topic="t"`: 1, `partition_last_stable_offset topic="t"`: 0,
		})
		if age := p.sum("transactions_oldest_age_seconds"); age < 10 || age > 11 {
			r.t.Errorf("after ten seconds, its age is %v", age)
		}
		must.NoError(r.t, client.EndTransaction(r.t.Context(), kgo.TryCommit))
		r.await("it is committed", sums{
			"transactions_open": 0, "transactions_oldest_age_seconds": 0,
			`partition_last_stable_offset topic="t"`: 2, `topic_produced_records_total topic="t"`: 1,
		})
	})
}
