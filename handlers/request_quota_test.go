package handlers_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/sim"
)

// In simulated time a handler takes no time, so each request costs the 20 µs of its transport. This quota allows 10 a second.
var tenRequestsASecond = quotaOp{Key: "request_percentage", Value: 0.02}

func mutationRate(rate float64) quotaOp { return quotaOp{Key: "controller_mutation_rate", Value: rate} }

func TestRequestPercentageHoldsAClientThatIgnoresItsThrottles(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		setQuota(t, c.Node(1), "client-id=deaf", tenRequestsASecond)
		ask := func(clientID string, times int) (throttled int, took time.Duration) {
			client := rawClient(c, clientID)
			took = timed(func() {
				for range times {
					resp, err := client.Do(t.Context(), &kmsg.MetadataRequest{Version: 12})
					must.NoError(t, err)
					throttled += min(int(resp.(*kmsg.MetadataResponse).ThrottleMillis), 1)
				}
			})
			return throttled, took.Round(time.Second)
		}
		// The burst is 100 requests, and the other 50 take 5 s.
		if throttled, took := ask("deaf", 150); throttled < 45 || throttled > 55 || took != 5*time.Second {
			t.Errorf("%d requests were throttled, and all took %v", throttled, took)
		}
		if throttled, took := ask("other", 150); throttled > 0 || took > 0 {
			t.Errorf("a client without a quota had %d requests throttled, and took %v", throttled, took)
		}
	})
}

func TestWaitingCountsAgainstNoRequestPercentage(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		empty := newTopic(t, m, "empty", 1)
		setQuota(t, m, "client-id=patient", tenRequestsASecond)
		req := fetchRequest(12, empty, from(0, 0))
		req.MinBytes, req.MaxWaitMillis = 1, 5000
		var resp kmsg.Response
		var err error
		took := timed(func() { resp, err = rawClient(c, "patient").Do(t.Context(), req) })
		must.NoError(t, err)
		equal(t, "the wait", took.Round(time.Second), 5*time.Second)
		equal(t, "the throttle", resp.(*kmsg.FetchResponse).ThrottleMillis, 0)
	})
}

func TestADefaultRequestPercentageSparesFollowers(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		replicated := replicatedTopic(t, c)
		setQuota(t, c.Node(1), "client-id=fast", quotaOp{Key: "request_percentage", Value: 100})
		setQuota(t, c.Node(1), "client-id", quotaOp{Key: "request_percentage", Value: 0.00001})
		producer := rawClient(c, "fast")
		took := timed(func() {
			for range 10 {
				_, err := producer.Do(t.Context(), produceRequest(12, -1, replicated, 0, batchAt(0, 1)))
				must.NoError(t, err)
			}
		})
		if took > time.Second {
			t.Errorf("ten replicated writes took %v", took)
		}
	})
}

func TestControllerMutationRateHoldsAcrossBrokers(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		setQuota(t, c.Node(1), "user", mutationRate(1))
		create := func(m *sim.Machine, version int16, name string, partitions int32) (int16, time.Duration) {
			resp := sim.Ask[*kmsg.CreateTopicsResponse](m, &kmsg.CreateTopicsRequest{
				Version: version, Topics: []kmsg.CreateTopicsRequestTopic{counted(name, partitions, 1)},
			})
			return resp.Topics[0].ErrorCode, (time.Duration(resp.ThrottleMillis) * time.Millisecond).Round(time.Second)
		}
		code, throttle := create(c.Node(1), 7, "large", 31) // The burst is 11.
		wantCode(t, "overdrawing the quota", code, nil)
		equal(t, "its throttle", throttle, 0)

		asked := metadataOf(c.Node(1), 3, "automatic")
		wantCode(t, "auto-creation", asked.Topics[0].ErrorCode, kerr.LeaderNotAvailable)
		equal(t, "an auto-created topic", c.Metadata().TopicNamed("automatic") != nil, false)

		code, throttle = create(c.Node(2), 6, "refused", 1)
		wantCode(t, "through another broker", code, kerr.ThrottlingQuotaExceeded)
		equal(t, "its throttle", throttle, 20*time.Second)
		equal(t, "the refused topic", c.Metadata().TopicNamed("refused") != nil, false)

		old := rawClient(c, "old")
		resp, err := old.Do(t.Context(), &kmsg.DeleteTopicsRequest{Version: 4, TopicNames: []string{"large"}})
		must.NoError(t, err)
		wantCode(t, "an old version", resp.(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode, nil)
		muted := timed(func() { _, err = old.Do(t.Context(), &kmsg.MetadataRequest{Version: 12}) })
		must.NoError(t, err)
		equal(t, "the time for which its connection is not read", muted.Round(time.Second), 51*time.Second)

		code, _ = create(c.Node(3), 7, "later", 1)
		wantCode(t, "after the throttle", code, nil)
	})
}

func TestInternalTopicsAreCreatedOverTheControllerMutationRate(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		setQuota(t, c.Node(1), "user", mutationRate(0.001))
		newTopic(t, c.Node(1), "large", 10)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_, err := kadm.NewClient(c.Client(kgo.ClientID("reader"))).FetchOffsets(ctx, "g")
		must.NoError(t, err)
	})
}
