package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

const (
	// firstRebalance is how soon a new controller first restores the preferred leaders. It is short so that this
	// happens even if the controller changes more often than the configured interval.
	firstRebalance = 5 * time.Second
	// maxRebalanced bounds the preferred elections in one entry, so that brokers apply them in steps and other
	// requests are decided in between.
	maxRebalanced = 1000
)

// election is a kind of election that an operator can ask for.
type election struct {
	needed func(*metadata.Partition) bool
	hold   func(*metadata.Partition) error
}

func (d *decision) electLeaders(req *kmsg.ElectLeadersRequest) (*kmsg.ElectLeadersResponse, error) {
	e, known := map[int8]election{0: {notPreferredLeader, d.electPreferred}, 1: {offline, d.forceElection}}[req.ElectionType]
	if !known {
		return nil, kerr.InvalidRequest
	}
	topics := req.Topics
	if topics == nil {
		for t := range d.Topics() {
			topics = append(topics, kmsg.ElectLeadersRequestTopic{Topic: t.Name, Partitions: indexesOf(t, e.needed)})
		}
	}
	resp := kmsg.NewPtrElectLeadersResponse()
	for _, t := range topics {
		results := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			var err error
			switch p := d.partitionNamed(t.Topic, index); {
			case p == nil:
				err = errNoSuchPartition
			case !e.needed(p):
				err = errcode.New(kerr.ElectionNotNeeded, "No election is needed.")
			default:
				err = e.hold(p)
			}
			results.Partitions = append(results.Partitions, kmsg.ElectLeadersResponseTopicPartition{
				Partition: index, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
			})
		}
		resp.Topics = append(resp.Topics, results)
	}
	return resp, nil
}

func notPreferredLeader(p *metadata.Partition) bool { return p.Leader != p.Replicas[0] }
func offline(p *metadata.Partition) bool            { return p.Leader == ids.NoNode }

var errPreferredAbsent = errcode.New(kerr.PreferredLeaderNotAvailable, "The preferred leader is not in sync.")

// electPreferred holds a preferred election that a client has asked for.
func (d *decision) electPreferred(p *metadata.Partition) error {
	return d.restorePreferredLeader(p, metadata.RequestedElection)
}

// restorePreferredLeader gives the lead to the preferred leader, if that can take it.
func (d *decision) restorePreferredLeader(p *metadata.Partition, kind metadata.ElectionKind) error {
	c := d.edit(p)
	c.election = kind
	c.Leader = p.Replicas[0]
	if !c.InISR(c.Leader) || !d.active(c.Leader) {
		return errPreferredAbsent
	}
	if disk := d.Disk(c.Leader); disk != vfs.Writable {
		return errcode.New(kerr.PreferredLeaderNotAvailable, "The preferred leader's disk is %v.", disk)
	}
	d.commit(c)
	return nil
}

// forceElection elects the best of the replicas that have reported, and waits for no other.
func (d *decision) forceElection(p *metadata.Partition) error {
	c := d.edit(p)
	d.electUnclean(c)
	if c.Leader == ids.NoNode {
		return errcode.New(kerr.EligibleLeadersNotAvailable,
			"No running replica has reported a readable log: start one of the brokers %v, "+
				"or run kserve repair on one whose replica is damaged.", p.Replicas)
	}
	d.commit(c)
	return nil
}

// rebalance returns leaderships to the preferred leaders. It reports whether it got to them all.
func (d *decision) rebalance() (done bool) {
	returned := 0
	for p := range d.Partitions() {
		if notPreferredLeader(p) && d.restorePreferredLeader(p, metadata.PreferredElection) == nil {
			returned++
			if returned == maxRebalanced {
				break
			}
		}
	}
	if returned > 0 {
		d.info("%d partitions are led by their preferred leaders again", returned)
	}
	return returned < maxRebalanced
}
