package sim

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// sharePartition is partition 0 of topic t, as the group g sees it.
type sharePartition struct {
	*Cluster
	topic metadata.UUID
}

func newSharePartition(c *Cluster) sharePartition {
	c.CreateTopic("t", []int32{1})
	return sharePartition{c, c.Metadata().TopicNamed("t").ID}
}

func (p sharePartition) coordinator() (*Machine, error) {
	found, err := Try[*kmsg.FindCoordinatorResponse](p.AnyBroker(), &kmsg.FindCoordinatorRequest{
		Version: 6, CoordinatorType: 2, CoordinatorKeys: []string{fmt.Sprintf("g:%s:0", p.topic)},
	}, time.Second)
	if err == nil {
		err = kerr.ErrorForCode(found.Coordinators[0].ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	return p.Node(ids.Node(found.Coordinators[0].NodeID)), nil
}

func (p sharePartition) initialize(epoch int32, start int64) {
	p.Eventually(func() error {
		m, err := p.coordinator()
		if err != nil {
			return err
		}
		resp := Ask[*kmsg.InitializeShareGroupStateResponse](m, &kmsg.InitializeShareGroupStateRequest{
			GroupID: "g", Topics: []kmsg.InitializeShareGroupStateRequestTopic{{
				TopicID: p.topic, Partitions: []kmsg.InitializeShareGroupStateRequestTopicPartition{{StateEpoch: epoch, StartOffset: start}},
			}},
		})
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
}

func (p sharePartition) startOffset() (start int64) {
	p.Eventually(func() error {
		m, err := p.coordinator()
		if err != nil {
			return err
		}
		resp, err := Try[*kmsg.ReadShareGroupStateSummaryResponse](m, &kmsg.ReadShareGroupStateSummaryRequest{
			GroupID: "g", Topics: []kmsg.ReadShareGroupStateSummaryRequestTopic{{
				TopicID: p.topic, Partitions: make([]kmsg.ReadShareGroupStateSummaryRequestTopicPartition, 1),
			}},
		}, time.Second)
		if err != nil {
			return err
		}
		start = resp.Topics[0].Partitions[0].StartOffset
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
	return start
}

func TestShareStateSurvivesALossOfPowerAfterPruning(t *testing.T) {
	settings := []string{
		"share.coordinator.state.topic.num.partitions=1", "share.coordinator.state.topic.prune.interval.ms=500",
		"log.flush.interval.ms=3600000",
	}
	for _, brokers := range []int{1, 3} {
		t.Run(fmt.Sprint(brokers, " brokers"), func(t *testing.T) {
			Run(t, Layout{Brokers: brokers, Controllers: 1, Settings: settings}, func(t *testing.T, c *Cluster) {
				p := newSharePartition(c)
				p.initialize(1, 3)
				p.initialize(2, 7)
				time.Sleep(2 * time.Second)
				for _, m := range c.Brokers() {
					m.LosePower(nil)
				}
				for _, m := range c.Brokers() {
					batches, err := m.Batches(metadata.ShareStateTopic, 0)
					if err != nil || len(batches) == 0 || batches[len(batches)-1].BaseOffset() != 1 {
						t.Errorf("broker %d has %d batches: %v", m.ID, len(batches), err)
					}
					m.Start()
				}
				Equal(t, "the start offset", p.startOffset(), "7")
			})
		})
	}
}

func TestTheShareStateTopicFitsTheClusterAndIgnoresItsRetention(t *testing.T) {
	settings := []string{
		"share.coordinator.state.topic.num.partitions=2", "log.retention.ms=1000", "log.retention.bytes=1", "log.roll.ms=1000",
		"log.retention.check.interval.ms=1000", "log.cleanup.policy=compact,delete",
	}
	Run(t, Layout{Brokers: 1, Controllers: 1, Settings: settings}, func(t *testing.T, c *Cluster) {
		p := newSharePartition(c)
		p.initialize(1, 3)
		c.AddBroker()
		c.AddBroker()
		c.Eventually(func() error {
			topic := c.Metadata().TopicNamed(metadata.ShareStateTopic)
			if len(topic.Partition(0).ISR) < 3 || topic.Overrides[metadata.MinISRKey] != "2" {
				return fmt.Errorf("the topic has %v, and %s", topic.Overrides, describe(topic.Partition(0)))
			}
			return nil
		})
		time.Sleep(5 * time.Second)
		must.NoError(t, must.Value(p.coordinator()).Stop())
		Equal(t, "the start offset", p.startOffset(), "3")
	})
}

func TestThereIsNoShareCoordinatorInFormat1(t *testing.T) {
	Run(t, Layout{Brokers: 1, OldRelease: true}, func(t *testing.T, c *Cluster) {
		_, err := newSharePartition(c).coordinator()
		if !errors.Is(err, kerr.CoordinatorNotAvailable) || c.Metadata().TopicNamed(metadata.ShareStateTopic) != nil {
			t.Errorf("FindCoordinator gives %v", err)
		}
	})
}
