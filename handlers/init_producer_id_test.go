package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func initProducerID(m *sim.Machine, version int16, transactionalID *string, id int64, epoch int16) *kmsg.InitProducerIDResponse {
	return sim.Ask[*kmsg.InitProducerIDResponse](m, &kmsg.InitProducerIDRequest{
		Version: version, TransactionalID: transactionalID, TransactionTimeoutMillis: -1, ProducerID: id, ProducerEpoch: epoch,
	})
}

func TestProducerIDsAreNeverGivenTwice(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 3}, func(t *testing.T, c *sim.Cluster) {
		given := map[int64]bool{}
		take := func(m *sim.Machine, v int16, id int64, epoch int16) {
			got := initProducerID(m, v, nil, id, epoch)
			if got.ErrorCode != 0 || got.ProducerID < 0 || got.ProducerEpoch != 0 || given[got.ProducerID] {
				t.Fatalf("broker %d at version %d answered %+v, want an unused id with epoch 0", m.ID, v, got)
			}
			given[got.ProducerID] = true
		}
		for range 1001 { // more than one block
			take(c.Node(1), 5, -1, -1)
		}
		for range 2 {
			for _, m := range c.Brokers() {
				eachVersion(m, kmsg.InitProducerID, func(v int16) {
					take(m, v, -1, -1)
					take(m, v, 0, 3)
				})
			}
			for _, m := range c.Machines() {
				m.LosePower(nil)
			}
			for _, m := range c.Machines() {
				m.Start()
			}
			c.AwaitReady()
		}
	})
}

func TestInitProducerIDRefusals(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 1, Controllers: 1}, func(t *testing.T, c *sim.Cluster) {
		c.Node(sim.FirstController).Kill()
		for name, tc := range map[string]struct {
			transactionalID *string
			id              int64
			epoch           int16
			want            *kerr.Error
		}{
			"an id without an epoch":    {nil, 5, -1, kerr.InvalidRequest},
			"an epoch without an id":    {nil, -1, 0, kerr.InvalidRequest},
			"an empty transactional id": {new(""), -1, -1, kerr.InvalidRequest},
			"a transactional id":        {new("x"), -1, -1, kerr.NotCoordinator},
			"no controller to ask":      {nil, -1, -1, kerr.CoordinatorLoadInProgress},
		} {
			equal(t, name, initProducerID(c.Node(1), 5, tc.transactionalID, tc.id, tc.epoch),
				&kmsg.InitProducerIDResponse{Version: 5, ErrorCode: tc.want.Code, ProducerID: -1, ProducerEpoch: -1})
		}
	})
}
