package intercept_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/fault/rules"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
)

func TestWhiteSpaceAroundANameDoesNotCount(t *testing.T) {
	run(t, 1, func(t *testing.T, b *bench) {
		trace := b.trace(intercept.Filter{API: " Produce\t", Topic: "a ", ClientID: "\u00a0sim "})
		id := b.add(fault.Fault{Kind: fault.Error, Error: " 19 ", API: "Produce ", Topic: " a\n", ClientID: "sim "})
		sim.Ask[kmsg.Response](b.leader, produce(1, "x", "a"))
		if events := drain(trace); len(events) != 1 || events[0].Fault != id {
			t.Errorf("traced %+v", events)
		}
		if r := b.Rules()[0]; r.Topic != "a" || r.ClientID != "sim" || r.Hits != 1 {
			t.Errorf("listed as %+v", r)
		}
	})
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
		var point intercept.Interceptor
		trace, err := point.Trace(intercept.Filter{ClientID: tc.filter})
		if err != nil {
			t.Fatal(err)
		}
		connectAs(t, &point, tc.client)(produce(1, "x", "a"))
		if got := len(drain(trace)) == 1; got != tc.matches {
			t.Errorf("filter %q, client %q: matched is %v", tc.filter, tc.client, got)
		}
	}
}

func TestWhatCanNeverMatchIsRefused(t *testing.T) {
	for _, f := range []intercept.Filter{
		{Topic: "a b"}, {Topic: " "}, {Topic: "a\u200b"}, {Topic: "a*"}, {API: " "}, {API: "Prodce"}, {API: "Heartbeat", Topic: "a"},
		{ClientID: strings.Repeat("x", 1<<15)}, {ClientID: protocol.PeerClientPrefix + "1"},
	} {
		var point intercept.Interceptor
		if _, err := point.Trace(f); !errors.Is(err, apierr.ErrInvalid) {
			t.Errorf("a trace of %.40v: %v", f, err)
		}
		rule := fault.Fault{Kind: fault.Drop, API: f.API, Topic: f.Topic, ClientID: f.ClientID}
		if _, err := point.Add(rule); !errors.Is(err, apierr.ErrInvalid) {
			t.Errorf("a rule for %.40v: %v", f, err)
		}
	}
}

func TestATraceOfErrorsLeavesOutNormalSteps(t *testing.T) {
	run(t, 1, func(t *testing.T, b *bench) {
		all := b.trace(intercept.Filter{})
		failed := b.trace(intercept.Filter{Errors: true})
		create := func(topic string) {
			sim.Ask[kmsg.Response](b.leader, &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
		}
		create("new")
		id := b.add(fault.Fault{Kind: fault.Error, Error: "LEADER_NOT_AVAILABLE"})
		create("other")
		if e := drain(all)[0]; len(e.Errors) != 1 || len(e.Failures()) != 0 {
			t.Errorf("a topic on its way has the errors %v, and the normal steps %v", e.Errors, e.NormalSteps)
		}
		if events := drain(failed); len(events) != 1 || events[0].Fault != id {
			t.Errorf("traced %+v", events)
		}
	})
}
