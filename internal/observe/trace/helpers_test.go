package trace_test

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// onLeader runs a test on broker 1, which leads the topics a and b. All brokers hold both.
func onLeader(t *testing.T, brokers int, test func(t *testing.T, leader *sim.Machine)) {
	t.Helper()
	sim.Run(t, sim.Layout{Brokers: brokers}, func(t *testing.T, c *sim.Cluster) {
		replicas := []int32{1, 2, 3}[:brokers]
		for _, topic := range []string{"a", "b"} {
			c.CreateTopic(topic, replicas)
			c.Node(1).AwaitState(topic, 1, replicas...)
		}
		test(t, c.Node(1))
	})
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

func produce() *kmsg.ProduceRequest {
	return sim.ProduceRequest("a", 1, time.Minute, record.Plain(record.None), "x")
}

const secret = "hunter2"

// requestsWithSecrets returns a request for each served API and version, with the secret in every byte field and every setting's value.
func requestsWithSecrets() (all []kmsg.Request) {
	for _, key := range slices.Sorted(maps.Keys(protocol.APIs())) {
		api := protocol.APIs()[key]
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			req := key.Request()
			plantSecrets("", reflect.ValueOf(req).Elem())
			req.SetVersion(version)
			all = append(all, req)
		}
	}
	return all
}

func plantSecrets(name string, v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes([]byte(secret))
	case name == "Acks":
		v.SetInt(1)
	case name == "ResourceType":
		v.SetInt(int64(kmsg.ConfigResourceTypeTopic))
	case kind == reflect.String:
		v.SetString(cmp.Or(map[string]string{"Value": secret}[name], "a"))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		plantSecrets(name, v.Elem())
	case kind == reflect.Slice:
		v.Grow(1)
		v.SetLen(1)
		plantSecrets(name, v.Index(0))
	case kind == reflect.Struct && name != "UnknownTags":
		protocol.SetDefaults(v)
		for field, value := range v.Fields() {
			plantSecrets(field.Name, value)
		}
	}
}
