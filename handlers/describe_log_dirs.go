package handlers

import (
	"context"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// describeLogDirs serves DescribeLogDirs 1-5, for the broker's one directory. Kafka's reassignment
// tool asks for it before every move.
//
//	4: the size of the volume, which is left at -1 for unknown
func (b *Broker) describeLogDirs(_ context.Context, _ *protocol.Call, req *kmsg.DescribeLogDirsRequest) protocol.Reply {
	asked := map[metadata.PartitionID]bool{}
	image := b.Member.Image()
	for _, want := range req.Topics {
		if t := image.TopicNamed(want.Topic); t != nil {
			for _, index := range want.Partitions {
				asked[metadata.PartitionID{Topic: t.ID, Index: index}] = true
			}
		}
	}

	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir = b.Config.DataDir
	if absolute, err := filepath.Abs(dir.Dir); err == nil {
		dir.Dir = absolute
	}
	for t := range image.Topics() {
		logs := kmsg.DescribeLogDirsResponseDirTopic{Topic: t.Name}
		for state := range t.Partitions() {
			if req.Topics != nil && !asked[state.ID] {
				continue
			}
			if p, err := b.Replicas.Partition(state.ID); err == nil {
				if size, err := p.Size(); err == nil {
					logs.Partitions = append(logs.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: state.ID.Index, Size: size})
				}
			}
		}
		if len(logs.Partitions) > 0 {
			dir.Topics = append(dir.Topics, logs)
		}
	}
	return protocol.Reply{Body: &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{dir}}}
}
