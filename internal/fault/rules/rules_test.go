package rules_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/fault/rules"
	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
)

func TestARuleIsChecked(t *testing.T) {
	second := fault.Duration(time.Second)
	for want, f := range map[string]fault.Fault{
		"the nearest is Produce":                {Kind: fault.Drop, API: "Prodcue"},
		"the nearest is NOT_LEADER_OR_FOLLOWER": {Kind: fault.Error, Error: "not_leader_or"},
		"the nearest is REQUEST_TIMED_OUT":      {Kind: fault.Error, Error: "REQUEST_TIMEOUT"},
		"999 is the number of no error":         {Kind: fault.Error, Error: "999"},
		"4 is the number of no API":             {Kind: fault.Drop, API: "4"},
		`"0" means success`:                     {Kind: fault.Error, Error: "0"},
		"needs an error":                        {Kind: fault.Error},
		"needs a positive delay":                {Kind: fault.Delay},
		"above the limit":                       {Kind: fault.Delay, Delay: 600*second + 1},
		"delay belongs":                         {Kind: fault.Drop, Delay: second},
		"error belongs":                         {Kind: fault.Delay, Delay: second, Error: "6"},
		"from belongs":                          {Kind: fault.Drop, From: []int32{1}},
		"times is -1":                           {Kind: fault.Drop, Times: -1},
		"hits is counted":                       {Kind: fault.Drop, Hits: 1},
		"name no topic":                         {Kind: fault.Drop, API: "heartbeat", Topic: "a"},
		"no kind of rule":                       {Kind: fault.Kill},
	} {
		p := rules.NewSet(protocol.APIs())
		if _, err := p.Add(f); !errors.Is(err, apierr.ErrInvalid) || !strings.Contains(err.Error(), want) || p.Rules() != nil {
			t.Errorf("%+v: got %v, want %q", f, err, want)
		}
	}
	for given, want := range map[[2]string][2]string{
		{"produce", "6"}: {"Produce", "NOT_LEADER_OR_FOLLOWER"},
		{"22", "-1"}:     {"InitProducerId", "UNKNOWN_SERVER_ERROR"},
		{" LIST_OFFSETS ", "NotLeaderForPartition"}:        {"ListOffsets", "NOT_LEADER_OR_FOLLOWER"},
		{"AlterPartitionAssignments", "request-timed-out"}: {"AlterPartitionReassignments", "REQUEST_TIMED_OUT"},
	} {
		f, err := rules.NewSet(protocol.APIs()).Add(fault.Fault{Kind: fault.Error, API: given[0], Error: given[1]})
		if got := [2]string{f.API, f.Error}; err != nil || got != want {
			t.Errorf("%q: got %q and %v, want %q", given, got, err, want)
		}
	}
}

func TestEveryAPIAndVersionCanFail(t *testing.T) {
	run(t, 1, func(t *testing.T, b *bench) {
		requests := b.everyRequest()
		for _, f := range []fault.Fault{
			{Error: "POLICY_VIOLATION"}, {Error: "POLICY_VIOLATION", Topic: "a"},
			{Error: "UNSTABLE_OFFSET_COMMIT", Topic: "a", After: true}, {Error: "UNSTABLE_OFFSET_COMMIT", After: true},
		} {
			want := map[bool]int16{false: kerr.PolicyViolation.Code, true: kerr.UnstableOffsetCommit.Code}[f.After]
			for _, req := range requests {
				f.Kind, f.API, f.Times = fault.Error, fmt.Sprint(req.Key()), 1
				if _, err := b.Add(f); err != nil {
					if f.Topic == "" || !strings.Contains(err.Error(), "name no topic") {
						t.Error(err)
					}
					continue
				}
				resp, err := sim.Try[kmsg.Response](b.leader, req, time.Minute)
				if err != nil {
					t.Errorf("%+v, version %d: %v", f, req.GetVersion(), err)
				} else if !slices.Contains(codes(reflect.ValueOf(resp)), want) {
					t.Errorf("%+v: got %T%+[2]v", f, resp)
				}
				b.Clear()
				if f.After && req.Key() == kmsg.DeleteTopics.Int16() && b.Metadata().TopicNamed("a") == nil {
					b.CreateTopic("a", []int32{1})
					b.leader.AwaitState("a", 1, 1)
					copy(requests, b.everyRequest()) // with the new id
				}
			}
		}
	})
}

func TestAnErrorIsWhereClientsLookForIt(t *testing.T) {
	offsets := &kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{
		{Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "a", Partitions: []int32{3}}}},
	}}
	run(t, 1, func(t *testing.T, b *bench) {
		for _, tc := range []struct {
			req         kmsg.Request
			error, want string
		}{
			{produce(1, "x", "a"), "6", `{"topics":[{"topic":"a","partitions":[{"partition":0,"error_code":"NOT_LEADER_OR_FOLLOWER","base_offset":-1,"error_message":"Injected by kserve's fault 1."}]}]}`},
			{sim.FetchRequest("a", 0, 0), "1", `{"topics":[{"topic":"a","partitions":[{"partition":0,"error_code":"OFFSET_OUT_OF_RANGE","high_watermark":-1}]}]}`},
			{sim.FetchRequest("a", 0, 0), "70", `{"error_code":"FETCH_SESSION_ID_NOT_FOUND"}`},
			{offsets, "16", `{"groups":[{"group":"g","error_code":"NOT_COORDINATOR"}]}`},
			{offsets, "88", `{"groups":[{"group":"g","topics":[{"topic":"a","partitions":[{"partition":3,"offset":-1,"metadata":"","error_code":"UNSTABLE_OFFSET_COMMIT"}]}]}]}`},
			{&kmsg.FindCoordinatorRequest{}, "15", `{"error_code":"COORDINATOR_NOT_AVAILABLE","node_id":-1,"port":-1}`},
			{&kmsg.MetadataRequest{Version: 1}, "5", `{"brokers":[{"node_id":1,"host":"n1","port":9092}],"controller_id":1,"topics":[` +
				`{"error_code":"LEADER_NOT_AVAILABLE","topic":"a"},{"error_code":"LEADER_NOT_AVAILABLE","topic":"b"}]}`},
		} {
			b.add(fault.Fault{Kind: fault.Error, Error: tc.error, Times: 1})
			traced := b.trace(trace.Filter{})
			sim.Ask[kmsg.Response](b.leader, tc.req)
			if got := string(drain(traced)[0].Response); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		}
	})
}

func TestOtherTopicsAreServed(t *testing.T) {
	run(t, 3, func(t *testing.T, b *bench) {
		for _, after := range []bool{false, true} {
			b.add(fault.Fault{Kind: fault.Error, Error: "REQUEST_TIMED_OUT", Topic: "a", After: after, Times: 2})
			got := map[string]int16{}
			for _, topic := range sim.Ask[*kmsg.ProduceResponse](b.leader, produce(-1, fmt.Sprint(after), "a", "b")).Topics {
				got[topic.Topic] += 100 + topic.Partitions[0].ErrorCode
			}
			if len(got) != 2 || got["a"] != 107 || got["b"] != 100 {
				t.Errorf("after=%v: 100 plus the codes are %v", after, got)
			}
			if stored := b.Node(3).Stored("a"); slices.Contains(stored, fmt.Sprint(after)) != after {
				t.Errorf("after=%v: a follower holds %q", after, stored)
			}
			fetch := sim.FetchRequest("a", 0, time.Hour)
			fetch.Topics = append(fetch.Topics, sim.FetchRequest("b", 0, 0).Topics...)
			topics := sim.Ask[*kmsg.FetchResponse](b.leader, fetch).Topics
			if served, failed := topics[0].Partitions[0], topics[1].Partitions[0]; topics[0].Topic != "b" ||
				!strings.Contains(string(served.RecordBatches), "false") || failed.ErrorCode != 7 || len(failed.RecordBatches) > 0 {
				t.Errorf("after=%v: fetched %+v", after, topics)
			}
		}
	})
}

func TestWhichRuleActs(t *testing.T) {
	run(t, 3, func(t *testing.T, b *bench) {
		b.add(fault.Fault{Kind: fault.Drop, ClientID: "other"})
		b.add(fault.Fault{Kind: fault.Drop, Broker: new(int32(2))})
		b.add(fault.Fault{Kind: fault.Drop, Topic: "b"})
		b.add(fault.Fault{Kind: fault.Drop, API: "Fetch"}) // followers are spared, or acks=all would fail
		b.add(fault.Fault{Kind: fault.Error, Error: "NOT_ENOUGH_REPLICAS", Times: 7})
		b.add(fault.Fault{Kind: fault.Delay, Delay: 1})
		var failed atomic.Int32
		var clients sync.WaitGroup
		for range 20 {
			clients.Go(func() {
				if _, err := b.leader.Send(produce(-1, "x", "a")); errors.Is(err, kerr.NotEnoughReplicas) {
					failed.Add(1)
				}
			})
		}
		clients.Wait()
		var hits []int
		for _, f := range b.Rules() {
			hits = append(hits, f.Hits)
		}
		if stored := len(b.Node(2).Stored("a")); failed.Load() != 7 || stored != 13 || !slices.Equal(hits, []int{0, 0, 0, 0, 13}) {
			t.Errorf("%d failed, %d were replicated, and the hits are %v", failed.Load(), stored, hits)
		}
	})
}

// pipeline sends requests at once on one connection, and returns the positions of those that are
// answered, and when, until the connection ends or has been silent for an hour.
func (b *bench) pipeline(requests ...kmsg.Request) (answers []string) {
	conn, err := b.Net.Host(sim.ClientHost).Dial(context.Background(), b.leader.Addr())
	if err != nil {
		return []string{err.Error()}
	}
	defer conn.Close()
	var frames []byte
	for i, req := range requests {
		frames = append(frames, new(kmsg.RequestFormatter).AppendRequest(nil, req, int32(i))...)
	}
	start := time.Now()
	_ = conn.SetDeadline(start.Add(time.Hour))
	_, err = conn.Write(frames)
	for header := make([]byte, 8); err == nil && len(answers) < len(requests); {
		if _, err = io.ReadFull(conn, header); err == nil {
			answers = append(answers, fmt.Sprint(header[7], "@", time.Since(start).Truncate(time.Second)))
			_, err = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(header))-4)
		}
	}
	if errors.Is(err, io.EOF) {
		answers = append(answers, fmt.Sprint("closed@", time.Since(start).Truncate(time.Second)))
	}
	return answers
}

func TestAFaultInThePipeline(t *testing.T) {
	const delay = fault.Duration(5 * time.Second)
	large := strings.Repeat("y", 100<<10)
	for name, tc := range map[string]struct {
		rule    fault.Fault
		acks    int16
		answers string
		a, b    int // records in the end
	}{
		"drop":           {fault.Fault{Kind: fault.Drop}, -1, "0@0s closed@0s", 0, 1},
		"drop after":     {fault.Fault{Kind: fault.Drop, After: true}, -1, "0@0s closed@0s", 1, 1},
		"delay":          {fault.Fault{Kind: fault.Delay, Delay: delay}, 1, "0@0s 1@5s 2@5s", 1, 2},
		"delay after":    {fault.Fault{Kind: fault.Delay, Delay: delay, After: true}, -1, "0@0s 1@5s 2@5s", 1, 2},
		"error, no acks": {fault.Fault{Kind: fault.Error, Error: "6"}, 0, "closed@0s", 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 3, func(t *testing.T, b *bench) {
				tc.rule.Topic = "a"
				b.add(tc.rule)
				got := strings.Join(b.pipeline(produce(tc.acks, "x", "b"), produce(tc.acks, large, "a"), produce(tc.acks, "z", "b")), " ")
				holder := b.leader
				if tc.acks == -1 {
					holder = b.Node(2)
				}
				inA, inB := holder.Stored("a"), holder.Stored("b")
				if got != tc.answers || len(inB) != tc.b || !slices.Equal(inA, slices.Repeat([]string{large}, tc.a)) {
					t.Errorf("got %q and %d and %d records, want %q, %d and %d", got, len(inA), len(inB), tc.answers, tc.a, tc.b)
				}
			})
		})
	}
}

func TestADelayEndsEarly(t *testing.T) {
	for name, end := range map[string]func(b *bench, id int){
		"removed": func(b *bench, id int) { b.Remove(id) },
		"cleared": func(b *bench, _ int) { b.Clear() },
		"closed":  func(b *bench, _ int) { _ = b.leader.Close() },
	} {
		for _, after := range []bool{false, true} {
			run(t, 1, func(t *testing.T, b *bench) {
				id := b.add(fault.Fault{Kind: fault.Delay, Delay: fault.Duration(time.Minute), After: after, Times: 1})
				start := time.Now()
				var client sync.WaitGroup
				client.Go(func() { b.pipeline(produce(1, "x", "a")) })
				time.Sleep(time.Second)
				if stored := b.leader.Stored("a"); len(stored) == 1 != after {
					t.Errorf("after=%v: %q is stored during the delay", after, stored)
				}
				end(b, id)
				client.Wait()
				if time.Since(start) > 10*time.Second {
					t.Errorf("%s, after=%v: took %v", name, after, time.Since(start))
				}
			})
		}
	}
}

func TestARuleReachesATopicInAFetchSession(t *testing.T) {
	run(t, 1, func(t *testing.T, b *bench) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		consumer := b.Client(kgo.ConsumeTopics("a", "b"), kgo.FetchMaxWait(time.Second))
		traced := b.trace(trace.Filter{API: "Fetch"})
		time.Sleep(5 * time.Second)
		synctest.Wait()
		if events := drain(traced); len(events) < 3 || events[len(events)-1].Topics != nil {
			t.Fatalf("the fetches are not incremental: %+v", events)
		}
		id := b.add(fault.Fault{Kind: fault.Error, API: "Fetch", Topic: "a", Error: "TOPIC_AUTHORIZATION_FAILED"})
		if errs := consumer.PollFetches(ctx).Errors(); len(errs) != 1 || errs[0].Topic != "a" || !errors.Is(errs[0].Err, kerr.TopicAuthorizationFailed) {
			t.Fatalf("got %v", errs)
		}
		b.Remove(id)
		b.leader.Produce("a", 1, "x")
		for consumer.PollFetches(ctx).NumRecords() == 0 {
			if ctx.Err() != nil {
				t.Fatal("the consumer has not recovered")
			}
		}
	})
}

func TestAClientStepsDownWhenItsAPIVersionsIsRefused(t *testing.T) {
	run(t, 1, func(t *testing.T, b *bench) {
		b.add(fault.Fault{Kind: fault.Error, API: "ApiVersions", Error: "UNSUPPORTED_VERSION", Times: 1})
		traced := b.trace(trace.Filter{API: "ApiVersions"})
		if err := b.Client().Ping(t.Context()); err != nil {
			t.Fatal(err)
		}
		if e := drain(traced); len(e) < 2 || e[0].Fault == 0 || e[1].Client != e[0].Client || e[1].Version >= e[0].Version {
			t.Errorf("got %+v", e)
		}
	})
}
