package trace_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/fault/rules"
	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestATraceTellsWhatHappened(t *testing.T) {
	onLeader(t, 3, func(t *testing.T, leader *sim.Machine) {
		traces := map[trace.Filter]*trace.Trace{}
		wanted := map[trace.Filter]int{{}: 3, {Topic: "a"}: 2, {API: "fetch"}: 1, {ClientID: "sim"}: 3, {ClientID: "other"}: 0}
		for f := range wanted {
			traces[f] = must.Value(leader.Fleet.Trace(f))
		}
		own := must.Value(leader.Fleet.Trace(trace.Filter{}))
		internal := must.Value(leader.Fleet.Trace(trace.Filter{Internal: true}))
		id := must.Value(leader.Fleet.Inject(t.Context(), fault.Fault{Kind: fault.Delay, Delay: fault.Duration(time.Second), After: true, Times: 1})).ID
		req := sim.ProduceRequest("", -1, time.Minute, record.Plain(record.None), "x", "y")
		topic := leader.Fleet.Metadata().TopicNamed("a").ID
		req.Version, req.Topics[0].TopicID = 13, topic
		sim.Ask[kmsg.Response](leader, req)
		leader.Produce("b", 1, "z")
		sim.Ask[kmsg.Response](leader, sim.FetchRequest("a", 0, 0))

		for f, want := range wanted {
			if got := len(drain(traces[f])); got != want {
				t.Errorf("%+v: %d events, want %d", f, got, want)
			}
		}
		if !slices.ContainsFunc(drain(internal), func(e trace.Event) bool { return e.ClientID == protocol.PeerClientPrefix+"2" }) {
			t.Error("no follower's fetch was traced")
		}
		events := drain(own)
		e, records := events[0], fmt.Sprintf(`"records":{"bytes":%d,"batches":1,"count":2}`, len(req.Topics[0].Partitions[0].Records))
		if got := fmt.Sprintln(e.Broker, e.ClientID, e.Principal, e.API, e.Version, e.Topics, e.Errors, e.Fault == id, e.DurationMS >= 1000); got != "1 sim User:ANONYMOUS Produce 13 [a] [] true true\n" {
			t.Errorf("got %s", got)
		}
		if want := fmt.Sprintf(`{"acks":-1,"timeout_millis":60000,"topics":[{"topic":"a","topic_id":"%s","partitions":[{"partition":0,%s}]}]}`, topic, records); string(e.Request) != want {
			t.Errorf("got  %s\nwant %s", e.Request, want)
		}
		if fetched := string(events[2].Response); !strings.Contains(fetched, records) {
			t.Errorf("%s lacks %s", fetched, records)
		}
	})
}

func TestATraceShowsNoCredentials(t *testing.T) {
	onLeader(t, 1, func(t *testing.T, leader *sim.Machine) {
		requests := requestsWithSecrets()
		for _, name := range []string{"ssl.key.password", "listener.name.x.ssl.keystore.key", "sasl.jaas.config", "sasl.user.bob", "cluster.secret", "unheard.of"} {
			for _, kind := range []kmsg.ConfigResourceType{kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeTopic} {
				requests = append(requests, alter(kind, name, secret))
			}
		}
		requests = append(requests, alter(kmsg.ConfigResourceTypeTopic, "retention.ms", "12345"), alter(kmsg.ConfigResourceTypeBroker, "log.retention.ms", "12345"))
		traced := must.Value(leader.Fleet.Trace(trace.Filter{}))
		for _, req := range requests {
			sim.Ask[kmsg.Response](leader, req)
		}
		events := drain(traced)
		if len(events) != len(requests) {
			t.Fatalf("%d events for %d requests", len(events), len(requests))
		}
		for i, e := range events {
			line, err := json.Marshal(e)
			if err != nil || strings.Contains(string(line), secret) || strings.Contains(string(line), base64.RawStdEncoding.EncodeToString([]byte(secret))) {
				t.Errorf("%v: %s", err, line)
			}
			if sized := regexp.MustCompile(`"(sasl_auth_bytes|salt|salted_password|hmac)":\{`); sized.Match(line) {
				t.Errorf("the size of a credential is shown: %s", line)
			}
			if i >= len(events)-2 && !strings.Contains(string(e.Request), "12345") {
				t.Errorf("a harmless value is hidden: %s", e.Request)
			}
		}
	})
}

func alter(kind kmsg.ConfigResourceType, name, value string) kmsg.Request {
	return &kmsg.IncrementalAlterConfigsRequest{ValidateOnly: true, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: map[kmsg.ConfigResourceType]string{kmsg.ConfigResourceTypeBroker: "1", kmsg.ConfigResourceTypeTopic: "b"}[kind],
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}}
}

type wrapper = func(*protocol.Mux, ids.Node, func() *metadata.Image)

// connect serves a Mux whose Produce and Fetch answer with nothing, and returns a way to ask it.
func connect(t *testing.T, wrap ...wrapper) func(kmsg.Request) {
	return connectAs(t, "test", wrap...)
}

func connectAs(t *testing.T, clientID string, wrap ...wrapper) func(kmsg.Request) {
	mux, image := protocol.NewMux(protocol.APIs()), metadata.Empty()
	protocol.Route(mux, func(context.Context, *protocol.Call, *kmsg.ProduceRequest) protocol.Reply {
		return protocol.Reply{Body: kmsg.NewPtrProduceResponse()}
	})
	protocol.Route(mux, func(context.Context, *protocol.Call, *kmsg.FetchRequest) protocol.Reply {
		return protocol.Reply{Body: kmsg.NewPtrFetchResponse()}
	})
	for _, w := range wrap {
		w(mux, 1, func() *metadata.Image { return image })
	}
	network := memnet.New()
	listener, err := network.Host("n1").Listen("n1:9092")
	if err != nil {
		t.Fatal(err)
	}
	server := protocol.NewServer(protocol.ServerOptions{Mux: mux, MaxFrameBytes: 1 << 20, BudgetBytes: 100 << 20, Logger: slog.New(slog.DiscardHandler)})
	server.Serve("PLAINTEXT", listener, nil)
	client := protocol.NewClient(network.Host("client"), "n1:9092", clientID)
	t.Cleanup(func() {
		client.Close()
		server.Close()
	})
	return func(req kmsg.Request) {
		if _, err := client.Do(context.Background(), req); err != nil {
			t.Fatal(err)
		}
	}
}

func TestIdleRulesAndAnIdleTracerAllocateNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector, which runs the short tests, drops pooled buffers at random")
	}
	set, tracer := rules.NewSet(protocol.APIs()), trace.NewTracer(protocol.APIs())
	bare, wrapped := connect(t), connect(t, set.Wrap, tracer.Wrap)
	for _, req := range []kmsg.Request{produce(), sim.FetchRequest("a", 0, 0)} {
		traced, _ := tracer.Start(trace.Filter{})
		if _, err := set.Add(fault.Fault{Kind: fault.Delay, Delay: 1, Times: 1}); err != nil {
			t.Fatal(err)
		}
		wrapped(req)
		traced.Close()
		if with, without := testing.AllocsPerRun(200, func() { wrapped(req) }), testing.AllocsPerRun(200, func() { bare(req) }); with > without {
			t.Errorf("%T: %v allocations with them, and %v without", req, with, without)
		}
	}
}

func TestATraceIsBounded(t *testing.T) {
	tracer := trace.NewTracer(protocol.APIs())
	ask, req := connect(t, tracer.Wrap), produce()
	traced, _ := tracer.Start(trace.Filter{})
	for range 1024 + 5 {
		ask(req)
	}
	_, _ = traced.Next(t.Context())
	req.Topics = slices.Repeat(req.Topics, 2000)
	ask(req)
	events := drain(traced)
	if last := events[len(events)-1]; last.Lost != 5 || len(last.Request) > 17<<10 || !json.Valid(last.Request) {
		t.Errorf("lost %d, and then a request of %d bytes", last.Lost, len(last.Request))
	}
	for i := range 17 {
		if _, err := tracer.Start(trace.Filter{}); errors.Is(err, apierr.ErrConflict) != (i == 16) {
			t.Errorf("trace %d: %v", i+1, err)
		}
	}
}

func TestAClientIDMayHoldSpaces(t *testing.T) {
	for _, tc := range []struct {
		filter, client string
		matches        bool
	}{
		{"my app ", "my app", true},
		{"my app ", "my app ", true},
		{"my app", " my app", true},
		{"my app", "myapp", false},
		{" ", " ", true},
		{" ", "other", false},
	} {
		tracer := trace.NewTracer(protocol.APIs())
		traced, err := tracer.Start(trace.Filter{ClientID: tc.filter})
		if err != nil {
			t.Fatal(err)
		}
		connectAs(t, tc.client, tracer.Wrap)(produce())
		if got := len(drain(traced)) == 1; got != tc.matches {
			t.Errorf("filter %q, client %q: matched is %v", tc.filter, tc.client, got)
		}
	}
}

func TestATraceOfErrorsLeavesOutNormalSteps(t *testing.T) {
	onLeader(t, 1, func(t *testing.T, leader *sim.Machine) {
		all := must.Value(leader.Fleet.Trace(trace.Filter{}))
		failed := must.Value(leader.Fleet.Trace(trace.Filter{Errors: true}))
		create := func(topic string) {
			sim.Ask[kmsg.Response](leader, &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
		}
		create("new")
		id := must.Value(leader.Fleet.Inject(t.Context(), fault.Fault{Kind: fault.Error, Error: "LEADER_NOT_AVAILABLE"})).ID
		create("other")
		if e := drain(all)[0]; len(e.Errors) != 1 || len(e.Failures()) != 0 {
			t.Errorf("a topic on its way has the errors %v, and the normal steps %v", e.Errors, e.NormalSteps)
		}
		if events := drain(failed); len(events) != 1 || events[0].Fault != id {
			t.Errorf("traced %+v", events)
		}
	})
}
