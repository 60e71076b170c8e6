package browse

import (
	"context"
	"errors"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// readTimeout is how long a leader has for a read, which may have to decompress 256 MiB.
const readTimeout = 4 * time.Second

// byLeader groups what is to be asked about some partitions of a topic. Those without a leader are under NoNode.
func byLeader[T any](image *metadata.Image, topic metadata.UUID, partitions map[int32]T) map[ids.Node]map[int32]T {
	groups := map[ids.Node]map[int32]T{}
	for index, asked := range partitions {
		leader := leaderOf(image, metadata.PartitionID{Topic: topic, Index: index})
		if groups[leader] == nil {
			groups[leader] = map[int32]T{}
		}
		groups[leader][index] = asked
	}
	return groups
}

func leaderOf(image *metadata.Image, id metadata.PartitionID) ids.Node {
	if p := image.Partition(id); p != nil {
		return p.Leader
	}
	return ids.NoNode
}

// askLeader puts a question to a partition's leader, with a time limit, and words its errors for the user.
func askLeader[Q, A any](ctx context.Context, c Browser, q query.Query[Q, A], leader ids.Node, question Q) (answer A, err error) {
	if leader == ids.NoNode {
		return answer, apierr.Errorf(quorum.ErrUnreachable, "the partition has no leader: start one of its replicas")
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	answer, err = q.Ask(ctx, c, leader, question)
	if errors.Is(err, quorum.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded) {
		err = apierr.Errorf(quorum.ErrUnreachable,
			"the partition's leader, broker %d, does not answer: try again once it is back or replaced", leader)
	} else if err != nil {
		err = apierr.Errorf(quorum.ErrUnreachable, "broker %d cannot read the partition at present: %v", leader, err)
	}
	return answer, err
}
