package controller

import (
	"testing"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
)

func TestANodesSecurityIsKeptUntilItSaysOtherwiseOrLeaves(t *testing.T) {
	const id = 7
	w := newWorld(t)
	w.Draft = metadata.Empty().Edit()
	w.emit(&metadata.FormatSet{Format: metadata.Format2})
	linkAs := func(s metadata.Security) func() {
		return func() {
			w.quorum.Linked = []quorum.Peer{{NodeID: id, Introduction: wire.Append(nil, &introduction{security: s})}}
		}
	}
	unlink := func() { w.quorum.Linked = nil }
	for _, step := range []struct {
		name string
		do   func()
		want metadata.Security
	}{
		{"registered and never linked", func() { w.do(&Registration{Broker: metadata.Broker{ID: id}}) }, metadata.Unstated},
		{"linked", linkAs(metadata.Unsecured), metadata.Unsecured},
		{"back with security", linkAs(metadata.Secured), metadata.Secured},
		{"down", unlink, metadata.Secured},
		{"back without", linkAs(metadata.Unsecured), metadata.Unsecured},
		{"down again", unlink, metadata.Unsecured},
		{"removed", func() { w.emit(&metadata.BrokerRemoved{ID: id}) }, metadata.Unstated},
	} {
		step.do()
		w.recordSecurity()
		restored := metadata.NewStore()
		if err := restored.Restore(1, w.Snapshot()); err != nil {
			t.Fatal(err)
		}
		if got, kept := w.SecurityOf(id), restored.Image().SecurityOf(id); got != step.want || kept != step.want {
			t.Errorf("%s: got %d, and %d from a snapshot, want %d", step.name, got, kept, step.want)
		}
		written := len(w.records)
		w.recordSecurity()
		if len(w.records) != written {
			t.Errorf("%s: the same was recorded twice", step.name)
		}
	}
}
