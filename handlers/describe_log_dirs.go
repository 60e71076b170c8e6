package handlers

import (
	"context"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// describeLogDirs serves DescribeLogDirs 1-5, for the broker's one directory. Kafka's reassignment
// tool asks for it before every move. A replica's offset lag is how far its log ends below its own
// high watermark, and so is 0: only a copy on its way to another directory could trail.
//
//	3: an error for the whole request; before, a refusal is an empty list
//	4: the size of the volume, or -1 where it cannot be measured
//	5: whether the directory is cordoned, which it never is
func (b *Broker) describeLogDirs(ctx context.Context, c *protocol.Call, req *kmsg.DescribeLogDirsRequest) protocol.Reply {
	image := b.Member.Image()
	if !b.ACLs.For(image, c).MayCluster(kmsg.ACLOperationDescribe) {
		return protocol.Reply{Body: &kmsg.DescribeLogDirsResponse{ErrorCode: kerr.ClusterAuthorizationFailed.Code}}
	}
	asked := map[metadata.PartitionID]bool{}
	for _, want := range req.Topics {
		if t := image.TopicNamed(want.Topic); t != nil {
			for _, index := range want.Partitions {
				asked[metadata.PartitionID{Topic: t.ID, Index: index}] = true
			}
		}
	}

	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir = b.logDir()
	trouble := b.DiskTrouble()
	if trouble != "" && protocol.HasTag(req.UnknownTags, protocol.DiskTroubleTag) {
		dir.UnknownTags.Set(protocol.DiskTroubleTag, []byte(trouble))
	}
	if b.Problems != nil && protocol.HasTag(req.UnknownTags, protocol.ProblemsTag) {
		dir.UnknownTags.Set(protocol.ProblemsTag, b.Problems(ctx))
	}
	if b.Replicas.Stalled() { // Neither the volume nor the logs can be measured.
		dir.ErrorCode = kerr.KafkaStorageError.Code
		return protocol.Reply{Body: &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{dir}}}
	}
	if space, err := b.Replicas.FS.Space(b.Replicas.Dir); err == nil {
		dir.TotalBytes, dir.UsableBytes = space.Total, space.Usable
	}
	if protocol.HasTag(req.UnknownTags, protocol.SetAsideTag) {
		dir.UnknownTags.Set(protocol.SetAsideTag, binary.BigEndian.AppendUint32(nil, uint32(b.Replicas.SetAside())))
	}
	if cause := b.Replicas.Tier.WhyReadOnly(); cause != nil && protocol.HasTag(req.UnknownTags, protocol.TierReadOnlyTag) {
		dir.UnknownTags.Set(protocol.TierReadOnlyTag, []byte(cause.Error()))
	}
	if protocol.HasTag(req.UnknownTags, protocol.TierAwaitedTag) {
		dir.UnknownTags.Set(protocol.TierAwaitedTag, []byte(b.Replicas.Tier.WhyLeaderWaits()))
	}
	for t := range image.Topics() {
		logs := kmsg.DescribeLogDirsResponseDirTopic{Topic: t.Name}
		for state := range t.Partitions() {
			if req.Topics != nil && !asked[state.ID] {
				continue
			}
			if p, err := b.Replicas.Partition(state.ID); err == nil {
				if size, err := p.Size(); err == nil {
					logs.Partitions = append(logs.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{
						Partition: state.ID.Index, Size: size,
					})
				}
			}
		}
		if len(logs.Partitions) > 0 {
			dir.Topics = append(dir.Topics, logs)
		}
	}
	return protocol.Reply{Body: &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{dir}}}
}
