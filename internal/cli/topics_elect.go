package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/internal/admin"
)

type electLeaders struct {
	Name      *string `arg:"" optional:"" help:"The topic (default: all)."`
	Partition *int32  `placeholder:"N" help:"Only this partition of the topic."`
	Unclean   bool    `help:"Have the most complete running replica lead each partition that has no leader. The records that it lacks are lost."`
}

func (*electLeaders) Help() string {
	return "Without --unclean, each partition's first replica leads again, if it is in sync.\n\n" +
		examples("kserve topics elect", "kserve topics elect orders --partition 0 --unclean")
}

func (c *electLeaders) Validate() error {
	if c.Partition != nil && c.Name == nil {
		return errors.New("--partition needs a topic")
	}
	return nil
}

// choose returns the partitions that need the election.
func (c *electLeaders) choose(l admin.Layout) (kadm.TopicsSet, error) {
	partitions := l.Partitions()
	if c.Partition != nil {
		partitions = slices.DeleteFunc(partitions, func(p admin.Partition) bool { return p.Partition != *c.Partition })
		if len(partitions) == 0 {
			return nil, fmt.Errorf("topic %q has no partition %d: see kserve topics describe", *c.Name, *c.Partition)
		}
	}
	var chosen kadm.TopicsSet
	for _, p := range partitions {
		if c.Unclean && p.Offline() || !c.Unclean && p.Leader != p.Replicas[0] {
			chosen.Add(p.Topic, p.Partition)
		}
	}
	return chosen, nil
}

func (c *electLeaders) run(ctx context.Context, s *Session) error {
	var names []string
	if c.Name != nil {
		names = []string{*c.Name}
	}
	l, err := s.Layout(ctx, names...)
	if err != nil {
		return err
	}
	chosen, err := c.choose(l)
	if err != nil {
		return err
	}
	how := kadm.ElectPreferredReplica
	if c.Unclean {
		how = kadm.ElectLiveReplica
	}
	var results kadm.ElectLeadersResults
	if len(chosen) > 0 { // An empty request stands for every partition.
		results, err = s.Kadm.ElectLeaders(ctx, how, chosen)
	}
	if err != nil {
		return err
	}
	elected := []admin.TopicPartition{}
	var refusal error
	for _, p := range l.Partitions() {
		switch r, asked := results[p.Topic][p.Partition]; {
		case !asked, errors.Is(r.Err, kerr.ElectionNotNeeded):
		case r.Err == nil:
			elected = append(elected, p.TopicPartition)
		default:
			refusal = cmp.Or(refusal, Refused("elect a leader for", p.String(), r.Err, r.ErrMessage))
		}
	}
	return cmp.Or(show(s, elected, fmt.Sprintf("Elected a leader for %s.\n", Count(len(elected), "partition"))), refusal)
}
