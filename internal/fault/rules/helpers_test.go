package rules_test

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/fault/rules"
	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// bench is a cluster behind fault rules and a tracer. Broker 1 leads the topics a and b, which all brokers hold.
type bench struct {
	*sim.Cluster
	*rules.Set
	tracer *trace.Tracer
	leader *sim.Machine
	lastID int
}

func run(t *testing.T, brokers int, test func(t *testing.T, b *bench)) {
	t.Helper()
	set, tracer := rules.NewSet(protocol.APIs()), trace.NewTracer(protocol.APIs())
	wrap := func(mux *protocol.Mux, id ids.Node, image func() *metadata.Image) {
		set.Wrap(mux, id, image)
		tracer.Wrap(mux, id, image)
	}
	sim.Run(t, sim.Layout{Brokers: brokers, Intercept: wrap}, func(t *testing.T, c *sim.Cluster) {
		replicas := []int32{1, 2, 3}[:brokers]
		for _, topic := range []string{"a", "b"} {
			c.CreateTopic(topic, replicas)
			c.Node(1).AwaitState(topic, 1, replicas...)
		}
		test(t, &bench{Cluster: c, Set: set, tracer: tracer, leader: c.Node(1)})
	})
}

func (b *bench) add(f fault.Fault) int {
	b.T.Helper()
	b.lastID++
	f.ID = b.lastID
	if _, err := b.Add(f); err != nil {
		b.T.Fatal(err)
	}
	return f.ID
}

func (b *bench) trace(f trace.Filter) *trace.Trace {
	b.T.Helper()
	traced, err := b.tracer.Start(f)
	if err != nil {
		b.T.Fatal(err)
	}
	return traced
}

// drain closes a trace, and returns what it holds.
func drain(traced *trace.Trace) (events []trace.Event) {
	traced.Close()
	for {
		e, err := traced.Next(context.Background())
		if err != nil {
			return events
		}
		events = append(events, e)
	}
}

// produce returns a request that writes value to each topic.
func produce(acks int16, value string, topics ...string) *kmsg.ProduceRequest {
	req := sim.ProduceRequest(topics[0], acks, time.Minute, record.Plain(record.None), value)
	if len(topics) > 1 {
		req.Topics = append(req.Topics, produce(acks, value, topics[1:]...).Topics...)
	}
	return req
}

// everyRequest returns a request for each served API and version. Each list has one entry, and each
// topic is a.
func (b *bench) everyRequest() (all []kmsg.Request) {
	id := [16]byte(b.Metadata().TopicNamed("a").ID)
	var fill func(name string, v reflect.Value)
	fill = func(name string, v reflect.Value) {
		switch {
		case v.Type() == reflect.TypeFor[[]byte]():
			v.SetBytes([]byte("a"))
		case name == "Acks":
			v.SetInt(1)
		case name == "ResourceType":
			v.SetInt(int64(kmsg.ConfigResourceTypeTopic))
		case v.Kind() == reflect.String:
			v.SetString("a")
		case v.Kind() == reflect.Array:
			v.Set(reflect.ValueOf(id))
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(name, v.Elem())
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(name, v.Index(0))
		case v.Kind() == reflect.Struct && name != "UnknownTags":
			v.Addr().Interface().(interface{ Default() }).Default()
			for field, value := range v.Fields() {
				fill(field.Name, value)
			}
		}
	}
	for _, api := range sim.Ask[*kmsg.ApiVersionsResponse](b.leader, &kmsg.ApiVersionsRequest{}).ApiKeys {
		if api.ApiKey == kmsg.Produce.Int16() {
			api.MinVersion = 3 // older ones are only advertised
		}
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			req := kmsg.RequestForKey(api.ApiKey)
			fill("", reflect.ValueOf(req).Elem())
			req.SetVersion(version)
			all = append(all, req)
		}
	}
	if len(all) < len(protocol.APIs()) {
		b.T.Fatalf("only %d requests", len(all))
	}
	return all
}

// codes returns the error codes of a response that are not 0.
func codes(v reflect.Value) (found []int16) {
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			found = append(found, codes(v.Index(i))...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name == "ErrorCode" && value.Int() != 0 {
				found = append(found, int16(value.Int()))
			}
			found = append(found, codes(value)...)
		}
	}
	return found
}
