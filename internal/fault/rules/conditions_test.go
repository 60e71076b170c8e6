package rules_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/fault/rules"
	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
)

func TestWhiteSpaceAroundANameDoesNotCount(t *testing.T) {
	run(t, 1, func(t *testing.T, b *bench) {
		traced := b.trace(trace.Filter{API: " Produce\t", Topic: "a ", ClientID: "\u00a0sim "})
		id := b.add(fault.Fault{Kind: fault.Error, Error: " 19 ", API: "Produce ", Topic: " a\n", ClientID: "sim "})
		sim.Ask[kmsg.Response](b.leader, produce(1, "x", "a"))
		if events := drain(traced); len(events) != 1 || events[0].Fault != id {
			t.Errorf("traced %+v", events)
		}
		if r := b.Rules()[0]; r.Topic != "a" || r.ClientID != "sim" || r.Hits != 1 {
			t.Errorf("listed as %+v", r)
		}
	})
}

func TestWhatCanNeverMatchIsRefused(t *testing.T) {
	for _, f := range []trace.Filter{
		{Topic: "a b"}, {Topic: " "}, {Topic: "a\u200b"}, {Topic: "a*"}, {API: " "}, {API: "Prodce"}, {API: "Heartbeat", Topic: "a"},
		{ClientID: strings.Repeat("x", 1<<15)}, {ClientID: protocol.PeerClientPrefix + "1"},
	} {
		if _, err := trace.NewTracer(protocol.APIs()).Start(f); !errors.Is(err, apierr.ErrInvalid) {
			t.Errorf("a trace of %.40v: %v", f, err)
		}
		rule := fault.Fault{Kind: fault.Drop, API: f.API, Topic: f.Topic, ClientID: f.ClientID}
		if _, err := rules.NewSet(protocol.APIs()).Add(rule); !errors.Is(err, apierr.ErrInvalid) {
			t.Errorf("a rule for %.40v: %v", f, err)
		}
	}
}
