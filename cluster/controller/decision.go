package controller

import (
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
)

// decision builds one log entry. It does no I/O and reads no clock. Requests are decided one after another against a
// draft image, so each sees the changes of those before it.
type decision struct {
	*metadata.Draft
	cfg      *config.Node
	sessions sessions
	now      time.Time
	// quorum is filled in only if a request asks about it, or the nodes may have changed.
	quorum    quorum.Description
	voterWork voterWork
	// mutations may be nil. requester is whom the admin request that is being decided comes from.
	mutations MutationMeter
	requester Requester

	records []metadata.Record
	// growth is how many bytes its requests may have added to the metadata.
	growth int64
	// notes tell the operator what was decided, and are logged once it is committed.
	notes []note
	noted noteCounts
}

func (d *decision) emit(r metadata.Record) {
	if err := d.Apply(r); err != nil {
		panic("controller: decided on an impossible record: " + err.Error())
	}
	d.records = append(d.records, r)
}

// entry returns the log entry that holds the decision.
func (d *decision) entry() []byte {
	records := lastStates(d.records)
	if d.Format() < metadata.Format2 {
		return metadata.Encode(records)
	}
	return metadata.EncodeAt(records, d.now)
}

func (d *decision) name(p *metadata.Partition) string {
	return d.Topic(p.ID.Topic).Describe(p.ID.Index)
}

// sender returns the registration that a request was sent under, if that is the current one.
func (d *decision) sender(s Sender) (*metadata.Broker, error) {
	switch b := d.Broker(s.ID); {
	case b == nil:
		return nil, kerr.BrokerIDNotRegistered
	case b.Epoch != s.Epoch:
		return nil, kerr.StaleBrokerEpoch
	default:
		return b, nil
	}
}

// activate is a new controller's first decision.
func (d *decision) activate() {
	d.storeFirstCredentials()
	d.storeChosenLevels()
	if counters := d.Counters; counters.StaticMinISR != d.cfg.MinInsyncReplicas {
		counters.StaticMinISR = d.cfg.MinInsyncReplicas
		d.reconfigure(&counters, d.Topics())
	}
}

// producerIDBlock is how many producer ids a broker gets for one entry in the log.
const producerIDBlock = 1000

// skipProducerIDs advances the next producer id by a random number of blocks. The metadata may have been restored
// from an older copy without any sign of it. If an id were then given out twice, the new producer's batches would be
// dropped as duplicates.
func (d *decision) skipProducerIDs() {
	const mostBlocks = 1 << 24
	counters := d.Counters
	counters.NextProducerID += producerIDBlock * rand.Int64N(mostBlocks)
	d.emit(&counters)
}

func (*producerIDs) decide(d *decision) (wire.Struct, error) {
	counters := d.Counters
	block := &producerIDs{counters.NextProducerID, producerIDBlock}
	counters.NextProducerID += block.count
	d.emit(&counters)
	return block, nil
}
