package handlers_test

import (
	"fmt"
	"math"
	"strings"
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
			"a negative timeout":        {new("x"), -1, -1, kerr.InvalidTransactionTimeout},
			"no controller to ask":      {nil, -1, -1, kerr.CoordinatorLoadInProgress},
		} {
			equal(t, name, initProducerID(c.Node(1), 5, tc.transactionalID, tc.id, tc.epoch),
				&kmsg.InitProducerIDResponse{Version: 5, ErrorCode: tc.want.Code, ProducerID: -1, ProducerEpoch: -1})
		}
	})
}

func TestInitProducerIDChecksTheRequest(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		coordinateOn(c, 1)
		ask := func(m *sim.Machine, timeout int32) int16 {
			return sim.Ask[*kmsg.InitProducerIDResponse](m, &kmsg.InitProducerIDRequest{TransactionalID: new("p"), TransactionTimeoutMillis: timeout}).ErrorCode
		}
		for timeout, want := range map[int32]*kerr.Error{0: kerr.InvalidTransactionTimeout, 1: nil, 900_000: nil, 900_001: kerr.InvalidTransactionTimeout} {
			wantCode(t, fmt.Sprint("a timeout of ", timeout), ask(c.Node(1), timeout), want)
		}
		wantCode(t, "another broker", ask(c.Node(2), 1), kerr.NotCoordinator)
		p := newTxnClient(c, newerFlow, strings.Repeat("x", math.MaxInt16))
		p.name += "x"
		wantCode(t, "an id that no record can hold", p.init(5), kerr.InvalidRequest)
	})
}

func TestInitProducerIDFencesAtEveryVersion(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		eachVersion(c.Node(1), kmsg.InitProducerID, func(v int16) {
			name := fmt.Sprint("t", v)
			newTopic(t, c.Node(1), name, 1)
			old := newTxnClient(c, newerFlow, name)
			old.write("a", name)
			p := *old
			p.id, p.epoch = -1, -1
			wantCode(t, at(v, "with a transaction open"), p.init(v), kerr.ConcurrentTransactions)
			txnSettle()
			equal(t, at(v, "the log"), txnLog(t, c.Node(1), name), "a abort")
			wantCode(t, at(v, "the old producer's batch"), old.send(13, name, "x"), kerr.InvalidProducerEpoch)
			wantCode(t, at(v, "its abort"), old.end(5, false), kerr.ProducerFenced)
			wantCode(t, at(v, "the second try"), p.init(v), nil)
			equal(t, at(v, "the id and epoch"), []int64{p.id, int64(p.epoch)}, []int64{old.id, 2})

			p.write("b", name)
			if v >= 3 {
				wantCode(t, at(v, "the old producer's recovery"), old.init(v), since(v, 4, kerr.ProducerFenced, kerr.InvalidProducerEpoch))
			}
			p.finish(true)
		})
	})
}
