package handlers_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

func (p *txnClient) addOffsets(version int16, group string) int16 {
	return sim.Ask[*kmsg.AddOffsetsToTxnResponse](p.coordinator(), &kmsg.AddOffsetsToTxnRequest{
		Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group,
	}).ErrorCode
}

func TestAddOffsetsToTxnAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		eachVersion(c.Node(1), kmsg.AddOffsetsToTxn, func(v int16) {
			p := newTxnClient(c, olderFlow, fmt.Sprint("p", v))
			other := *p
			other.epoch++
			wantCode(t, at(v, "another epoch"), other.addOffsets(v, "g"), since(v, 2, kerr.ProducerFenced, kerr.InvalidProducerEpoch))
			other.id++
			wantCode(t, at(v, "another producer id"), other.addOffsets(v, "g"), kerr.InvalidProducerIDMapping)

			wantCode(t, at(v, "adding"), p.addOffsets(v, "g"), nil)
			const partition = 'g' % 50
			equal(t, at(v, "the partitions"), p.status().Topics, []kmsg.DescribeTransactionsResponseTransactionStateTopic{
				{Topic: metadata.OffsetsTopic, Partitions: []int32{partition}},
			})
			p.finish(true)
			equal(t, at(v, "the state"), p.status().State, "CompleteCommit")
			for _, m := range c.Brokers() {
				batches, _ := m.Batches(metadata.OffsetsTopic, partition)
				equal(t, at(v, "the markers so far"), len(batches), int(v)+1)
			}
		})
	})
}
