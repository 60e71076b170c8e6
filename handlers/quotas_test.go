package handlers_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
)

// Rates are measured for a minute, in which a quota allows its burst of 10 seconds as well.
const (
	quotaRate    = 10_000
	quotaSpan    = time.Minute
	quotaAllowed = 70 * quotaRate
)

var fiveKB = strings.Repeat("v", 5000)

func wantNearQuota(t *testing.T, what string, values int64) {
	t.Helper()
	ratio := float64(values) * float64(len(fiveKB)) / quotaAllowed
	t.Logf("%s: %.2f of the quota", what, ratio)
	if ratio < 0.9 || ratio > 1.1 {
		t.Errorf("%s: %.2f times what the quota allows", what, ratio)
	}
}

// forQuotaSpan has each worker repeat a step, at most 20 times a second, until the span ends.
func forQuotaSpan(workers int, step func(ctx context.Context, worker int)) {
	ctx, cancel := context.WithTimeout(context.Background(), quotaSpan)
	defer cancel()
	var all sync.WaitGroup
	for i := range workers {
		all.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				step(ctx, i)
			}
		})
	}
	all.Wait()
}

func rawClient(c *sim.Cluster, clientID string) *protocol.Client {
	client := protocol.NewClient(c.Net.Host(sim.ClientHost), c.Node(1).Addr(), clientID)
	c.T.Cleanup(client.Close)
	return client
}

func valuesIn(m *sim.Machine, of topic) int64 {
	req := fetchRequest(12, of, from(0, 0))
	req.MaxBytes, req.MaxWaitMillis = 1, 0
	return fetchOne(m, req).HighWatermark
}

func TestNoWayOfProducingBeatsTheQuota(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		setQuota(t, m, "client-id", writeRate(quotaRate))
		for name, tc := range map[string]struct {
			version, acks int16
			connections   int
			reconnect     bool
			unnoticed     int64 // writes that find no room to wait, in the second that it takes to see a deserter
		}{
			"deaf":              {version: 12, acks: 1, connections: 1},
			"old":               {version: 5, acks: -1, connections: 1},
			"unanswered":        {version: 12, acks: 0, connections: 1},
			"many":              {version: 12, acks: 1, connections: 10},
			"reconnecting":      {version: 12, acks: 1, connections: 1, reconnect: true},
			"many-reconnecting": {version: 12, acks: 1, connections: 20, reconnect: true},
			"hit-and-run":       {version: 12, acks: 0, connections: 1, reconnect: true, unnoticed: 20},
		} {
			to := newTopic(t, m, name, 1)
			var clients []*protocol.Client
			for range tc.connections {
				clients = append(clients, rawClient(c, name))
			}
			req := produceRequest(tc.version, tc.acks, to, 0, batch(plain, fiveKB))
			forQuotaSpan(tc.connections, func(ctx context.Context, i int) {
				_, err := clients[i].Do(ctx, req)
				if tc.reconnect {
					clients[i].Close()
				} else if err != nil && ctx.Err() == nil {
					t.Errorf("%s: %v", name, err)
				}
			})
			wantNearQuota(t, name, valuesIn(m, to)-tc.unnoticed)
		}
	})
}

func TestProducersThatStayLoseNothingHoweverFarOverTheQuota(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		to := newTopic(t, m, "t", 1)
		setQuota(t, m, "client-id=c", writeRate(250)) // each write takes 20 s of it
		var all sync.WaitGroup
		for range 10 {
			client := rawClient(c, "c")
			all.Go(func() {
				for range 3 {
					if _, err := client.Do(t.Context(), produceRequest(12, -1, to, 0, batch(plain, fiveKB))); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		equal(t, "values", valuesIn(m, to), 30)
	})
}

func TestWritesLeftBehindKeepToTheQuotaAndAllArrive(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m, client := c.Node(1), rawClient(c, "c")
		to := newTopic(t, m, "t", 1)
		setQuota(t, m, "client-id=c", writeRate(500))
		for range 8 {
			if _, err := client.Do(t.Context(), produceRequest(12, 0, to, 0, batch(plain, fiveKB))); err != nil {
				t.Fatal(err)
			}
		}
		client.Close()
		time.Sleep(15 * time.Second)
		equal(t, "values after 15 s", valuesIn(m, to), 3)
		time.Sleep(time.Minute)
		equal(t, "values in the end", valuesIn(m, to), 8)
	})
}

func TestNoWayOfFetchingBeatsTheQuota(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		of := newTopic(t, m, "t", 1)
		for range 50 {
			fill(t, m, of, 0, fiveKB)
		}
		setQuota(t, m, "client-id", readRate(quotaRate))
		for name, tc := range map[string]struct {
			version     int16
			connections int
			reconnect   bool
		}{
			"deaf":              {version: 12, connections: 1},
			"old":               {version: 7, connections: 1},
			"many":              {version: 12, connections: 10}, // each may be one batch ahead
			"reconnecting":      {version: 12, connections: 1, reconnect: true},
			"many-reconnecting": {version: 12, connections: 8, reconnect: true},
		} {
			var clients []*protocol.Client
			for range tc.connections {
				clients = append(clients, rawClient(c, name))
			}
			req, read := fetchRequest(tc.version, of, from(0, 0)), make([]int, tc.connections)
			forQuotaSpan(tc.connections, func(ctx context.Context, i int) {
				if resp, err := clients[i].Do(ctx, req); err == nil {
					for _, topic := range resp.(*kmsg.FetchResponse).Topics {
						read[i] += len(topic.Partitions[0].RecordBatches)
					}
				}
				if tc.reconnect {
					clients[i].Close()
				}
			})
			total := 0
			for _, bytes := range read {
				total += bytes
			}
			wantNearQuota(t, name, int64(total/len(fiveKB)))
		}
	})
}

func TestThrottledAnswersAtEveryVersion(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		to := newTopic(t, m, "t", 1)
		setQuota(t, m, "client-id", writeRate(250), readRate(250)) // 5 KB take 20 s, of which 10 are the burst
		check := func(req kmsg.Request, pausesFrom int16) {
			what := at(req.GetVersion(), kmsg.NameForKey(req.Key()))
			client, start := rawClient(c, what), time.Now()
			resp, err := client.Do(t.Context(), req)
			if err != nil {
				t.Fatal(err)
			}
			millis, _ := resp.(kmsg.ThrottleResponse).Throttle()
			equal(t, what+": seconds of throttle", millis/1000, 10)
			equal(t, what+": answered after", time.Since(start).Truncate(time.Second), since(req.GetVersion(), pausesFrom, 0, 10*time.Second))
			if _, err := client.Do(t.Context(), kmsg.NewPtrApiVersionsRequest()); err != nil {
				t.Fatal(err)
			}
			equal(t, what+": the next is answered after", time.Since(start).Truncate(time.Second), 10*time.Second)
		}
		eachVersion(m, kmsg.Produce, func(v int16) { check(produceRequest(v, -1, to, 0, batch(plain, fiveKB)), 6) })
		eachVersion(m, kmsg.Fetch, func(v int16) { check(fetchRequest(v, to, from(0, 0)), 8) })

		req := fetchRequest(12, to, from(0, 0))
		req.SessionEpoch = 0
		opened := fetch(m, req)
		resp := fetch(m, fetchRequest(12, to, from(0, 0)))
		equal(t, "over the quota", fmt.Sprint(resp.ErrorCode, len(resp.Topics), resp.ThrottleMillis), fmt.Sprint(0, 0, opened.ThrottleMillis))
		req.SessionID, req.SessionEpoch = opened.SessionID, 1
		wantCode(t, "over the quota in a session", fetch(m, req).ErrorCode, kerr.InvalidFetchSessionEpoch)
	})
}

// flood has each client write to a topic for the span, as fast as it is answered.
func flood(to string, clients ...*kgo.Client) {
	forQuotaSpan(len(clients), func(ctx context.Context, i int) {
		clients[i].ProduceSync(ctx, &kgo.Record{Topic: to, Value: []byte(fiveKB)})
	})
}

// drainInOrder has each client read for the span, and returns how many records they got together.
func drainInOrder(t *testing.T, clients ...*kgo.Client) (total int64) {
	next := make([]int64, len(clients))
	forQuotaSpan(len(clients), func(ctx context.Context, i int) {
		for _, r := range clients[i].PollFetches(ctx).Records() {
			equal(t, "the next offset", r.Offset, next[i])
			next[i] = r.Offset + 1
		}
	})
	for i, n := range next {
		total += n
		if n == 0 {
			t.Errorf("consumer %d never had a turn", i)
		}
	}
	return total
}

func TestAUsersClientsShareItsQuota(t *testing.T) {
	layout := sim.Layout{Brokers: 1, Secured: true, Settings: []string{"sasl.user.alice=pw", "sasl.user.bob=pw", "super.users=User:alice;User:bob"}}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		as := func(user string, n int, opts ...kgo.Opt) (clients []*kgo.Client) {
			for i := range n {
				clients = append(clients, c.ClientAs(user, "pw", append(opts,
					kgo.ClientID(fmt.Sprint("app-", i)), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))...))
			}
			return clients
		}
		slow, fast := newTopic(t, m, "slow", 1), newTopic(t, m, "fast", 1)
		setQuota(t, m, "user=alice", writeRate(quotaRate), readRate(quotaRate))

		var neighbour sync.WaitGroup
		alice, bob := as("alice", 3), as("bob", 1)
		neighbour.Go(func() { flood(fast.name, bob...) })
		flood(slow.name, alice...)
		neighbour.Wait()
		wantNearQuota(t, "written", valuesIn(m, slow))
		all := valuesIn(m, fast)
		if all < 1150 {
			t.Errorf("the neighbour wrote %d values of the 1200 that it had time for", all)
		}

		readers := as("alice", 3, kgo.ConsumeTopics(fast.name), kgo.FetchMaxBytes(20_000))
		wantNearQuota(t, "read", drainInOrder(t, readers...))
		equal(t, "read by the neighbour", drainInOrder(t, as("bob", 1, kgo.ConsumeTopics(fast.name))...), all)

		setQuota(t, m, "user=alice", lifted(writeRate(0)))
		flood(slow.name, alice[0])
		if n := valuesIn(m, slow); n < all {
			t.Errorf("only %d values were written once the quota was lifted", n)
		}
	})
}

func TestQuotasSpareFollowers(t *testing.T) {
	for _, secured := range []bool{false, true} {
		sim.Run(t, sim.Layout{Brokers: 3, Secured: secured}, func(t *testing.T, c *sim.Cluster) {
			m := c.Node(1)
			to := replicatedTopic(t, c)
			fill(t, m, to, 0, "the followers have connected")
			setQuota(t, m, "user", readRate(1))
			if took := timed(func() { fill(t, m, to, 0, fiveKB, fiveKB, fiveKB) }); took > time.Second {
				t.Errorf("secured=%v: replication took %v", secured, took)
			}
		})
	}
}

func TestConnectionLimitsChangeWhileRunning(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		connect := func(host string) (*protocol.Client, error) {
			client := protocol.NewClient(c.Net.Host(host), c.Node(1).Addr(), "c")
			t.Cleanup(client.Close)
			_, err := client.Do(t.Context(), kmsg.NewPtrApiVersionsRequest())
			return client, err
		}
		count := func(host string) (n int) {
			time.Sleep(2 * time.Second) // for the broker to see that earlier ones have closed
			for ; n < 10; n++ {
				client, err := connect(host)
				if err != nil {
					break
				}
				defer client.Close()
			}
			return n
		}
		alter := func(alterations ...alteration) {
			time.Sleep(2 * time.Second)
			wantCode(t, "altering", alterConfigs(c.Node(1), 1, kmsg.ConfigResourceTypeBroker, "1", alterations...), nil)
		}
		alter(setTo("max.connections", "5"))
		equal(t, "under the broker's limit", count("127.0.0.2"), 5)
		alter(setTo("listener.name.plaintext.max.connections", "4"))
		equal(t, "under the listener's", count("127.0.0.2"), 4)
		alter(setTo("max.connections.per.ip", "2"), setTo("max.connections.per.ip.overrides", "127.0.0.3:3"))
		equal(t, "from one address", count("127.0.0.2"), 2)
		equal(t, "from another", count("127.0.0.3"), 3)
		alter(unset("max.connections"), unset("listener.name.plaintext.max.connections"), unset("max.connections.per.ip"))
		equal(t, "without limits", count("127.0.0.2"), 10)

		setQuota(t, c.Node(1), "ip=127.0.0.2", quotaOp{Key: "connection_creation_rate", Value: 1})
		equal(t, "30 connections at 1 a second, after a burst of 10", timed(func() {
			for range 30 {
				if _, err := connect("127.0.0.2"); err != nil {
					t.Fatal(err)
				}
			}
		}), 20*time.Second)
	})
}
