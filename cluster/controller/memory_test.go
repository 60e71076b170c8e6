package controller

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

func TestPartitionsMustFitEveryNodesMemory(t *testing.T) {
	const tenReplicas = 10 * (partitionBytes + replicaBytes)
	for name, tc := range map[string]struct {
		topic   string
		on      ids.Node
		count   int
		own     config.Limits
		refused bool
	}{
		"as many as fit":                {topic: "t", on: 2, count: 10},
		"one more":                      {topic: "t", on: 2, count: 11, refused: true},
		"on a broker without a limit":   {topic: "t", on: 1, count: 45},
		"too many to even know of":      {topic: "t", on: 1, count: 46, refused: true},
		"an internal topic":             {topic: metadata.OffsetsTopic, on: 2, count: 50},
		"too many for the controller":   {topic: "t", on: 1, count: 2, own: config.Limits{Memory: partitionBytes}, refused: true},
		"the controller's heap is full": {topic: "t", on: 1, count: 1, own: config.Limits{Heap: func(config.Growth) bool { return true }}, refused: true},
	} {
		w := newWorld(t, "")
		w.do(&Registration{Broker: metadata.Broker{ID: 2, Incarnation: metadata.NewUUID(), Memory: tenReplicas}})
		w.emit(&metadata.FormatSet{Format: metadata.Format2})
		w.cfg.Limits = tc.own
		err := w.checkMemory(tc.topic, slices.Repeat(assignment{{tc.on}}, tc.count))
		if errors.Is(err, kerr.PolicyViolation) != tc.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
