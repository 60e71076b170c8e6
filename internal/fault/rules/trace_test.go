package intercept_test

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

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/fault/rules"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestATraceTellsWhatHappened(t *testing.T) {
	run(t, 3, func(t *testing.T, b *bench) {
		traces := map[intercept.Filter]*intercept.Trace{}
		wanted := map[intercept.Filter]int{{}: 3, {Topic: "a"}: 2, {API: "fetch"}: 1, {ClientID: "sim"}: 3, {ClientID: "other"}: 0}
		for f := range wanted {
			traces[f] = b.trace(f)
		}
		own, internal := b.trace(intercept.Filter{}), b.trace(intercept.Filter{Internal: true})
		id := b.add(fault.Fault{Kind: fault.Delay, Delay: fault.Duration(time.Second), After: true, Times: 1})
		req := sim.ProduceRequest("", -1, time.Minute, record.Plain(record.None), "x", "y")
		topic := b.Metadata().TopicNamed("a").ID
		req.Version, req.Topics[0].TopicID = 13, topic
		sim.Ask[kmsg.Response](b.leader, req)
		b.leader.Produce("b", 1, "z")
		sim.Ask[kmsg.Response](b.leader, sim.FetchRequest("a", 0, 0))

		for f, want := range wanted {
			if got := len(drain(traces[f])); got != want {
				t.Errorf("%+v: %d events, want %d", f, got, want)
			}
		}
		if !slices.ContainsFunc(drain(internal), func(e intercept.Event) bool { return e.ClientID == protocol.PeerClientPrefix+"2" }) {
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
	run(t, 1, func(t *testing.T, b *bench) {
		requests := b.everyRequest()
		for _, name := range []string{"ssl.key.password", "listener.name.x.ssl.keystore.key", "sasl.jaas.config", "sasl.user.bob", "cluster.secret", "unheard.of"} {
			for _, kind := range []kmsg.ConfigResourceType{kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeTopic} {
				requests = append(requests, alter(kind, name, secret))
			}
		}
		requests = append(requests, alter(kmsg.ConfigResourceTypeTopic, "retention.ms", "12345"), alter(kmsg.ConfigResourceTypeBroker, "log.retention.ms", "12345"))
		trace := b.trace(intercept.Filter{})
		for _, req := range requests {
			sim.Ask[kmsg.Response](b.leader, req)
		}
		events := drain(trace)
		if len(events) != len(requests) {
			t.Fatalf("%d events for %d requests", len(events), len(requests))
		}
		for i, e := range events {
			line, err := json.Marshal(e)
			if err != nil || strings.Contains(string(line), secret) || strings.Contains(string(line), base64.RawStdEncoding.EncodeToString([]byte(secret))) {
				t.Errorf("%v: %s", err, line)
			}
			if sized := regexp.MustCompile(`"(sasl_auth_bytes|salt|salted_password)":\{`); sized.Match(line) {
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

// connect serves a Mux whose Produce and Fetch answer with nothing, and returns a way to ask it.
func connect(t *testing.T, point *intercept.Interceptor) func(kmsg.Request) {
	return connectAs(t, point, "test")
}

func connectAs(t *testing.T, point *intercept.Interceptor, clientID string) func(kmsg.Request) {
	mux, image := protocol.NewMux(), metadata.Empty()
	protocol.Route(mux, func(context.Context, *protocol.Call, *kmsg.ProduceRequest) protocol.Reply {
		return protocol.Reply{Body: kmsg.NewPtrProduceResponse()}
	})
	protocol.Route(mux, func(context.Context, *protocol.Call, *kmsg.FetchRequest) protocol.Reply {
		return protocol.Reply{Body: kmsg.NewPtrFetchResponse()}
	})
	if point != nil {
		point.Wrap(mux, 1, func() *metadata.Image { return image })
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

func TestAnIdlePointAllocatesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector, which runs the short tests, drops pooled buffers at random")
	}
	var point intercept.Interceptor
	bare, wrapped := connect(t, nil), connect(t, &point)
	for _, req := range []kmsg.Request{produce(1, "x", "a"), sim.FetchRequest("a", 0, 0)} {
		trace, _ := point.Trace(intercept.Filter{})
		if _, err := point.Add(fault.Fault{Kind: fault.Delay, Delay: 1, Times: 1}); err != nil {
			t.Fatal(err)
		}
		wrapped(req)
		trace.Close()
		if with, without := testing.AllocsPerRun(200, func() { wrapped(req) }), testing.AllocsPerRun(200, func() { bare(req) }); with > without {
			t.Errorf("%T: %v allocations with the point, and %v without", req, with, without)
		}
	}
}

func TestATraceIsBounded(t *testing.T) {
	var point intercept.Interceptor
	ask, req := connect(t, &point), produce(1, "x", "a")
	trace, _ := point.Trace(intercept.Filter{})
	for range 1024 + 5 {
		ask(req)
	}
	_, _ = trace.Next(t.Context())
	req.Topics = slices.Repeat(req.Topics, 2000)
	ask(req)
	events := drain(trace)
	if last := events[len(events)-1]; last.Lost != 5 || len(last.Request) > 17<<10 || !json.Valid(last.Request) {
		t.Errorf("lost %d, and then a request of %d bytes", last.Lost, len(last.Request))
	}
	for i := range 17 {
		if _, err := point.Trace(intercept.Filter{}); errors.Is(err, apierr.ErrConflict) != (i == 16) {
			t.Errorf("trace %d: %v", i+1, err)
		}
	}
}
