package handlers

import (
	"context"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// alterReplicaLogDirs serves AlterReplicaLogDirs 1-2, which differ only in their encoding. A broker has one directory, so a
// replica is either there already or cannot go where it is sent. Kafka's reassignment tool asks this for a plan that names
// directories, and repeats it until the broker has the replica.
func (b *Broker) alterReplicaLogDirs(_ context.Context, c *protocol.Call, req *kmsg.AlterReplicaLogDirsRequest) protocol.Reply {
	image := b.Member.Image()
	if err := authorizeCluster(b.ACLs.For(image, c), kmsg.ACLOperationAlter); err != nil {
		return b.refuse(req, err)
	}
	var asked []namedPartition
	targets := map[namedPartition]string{} // If a partition is named again, its last directory counts.
	for _, dir := range req.Dirs {
		for _, t := range dir.Topics {
			for _, index := range t.Partitions {
				p := namedPartition{t.Topic, index}
				asked, targets[p] = append(asked, p), dir.Dir
			}
		}
	}
	resp, own := kmsg.NewPtrAlterReplicaLogDirsResponse(), b.logDir()
	for _, p := range distinct(asked) {
		result := kmsg.AlterReplicaLogDirsResponseTopicPartition{
			Partition: p.index, ErrorCode: errcode.Of(b.checkLogDirMove(image, p, targets[p] == own)),
		}
		resp.Topics = append(resp.Topics, kmsg.AlterReplicaLogDirsResponseTopic{
			Topic: p.topic, Partitions: []kmsg.AlterReplicaLogDirsResponseTopicPartition{result},
		})
	}
	resp.Topics = joinTopics(resp.Topics,
		func(t *kmsg.AlterReplicaLogDirsResponseTopic) (topicRef, *[]kmsg.AlterReplicaLogDirsResponseTopicPartition) {
			return topicRef{name: t.Topic}, &t.Partitions
		})
	return protocol.Reply{Body: resp}
}

// checkLogDirMove returns why a replica cannot be in the directory that a request names, or nil if it is there.
func (b *Broker) checkLogDirMove(image *metadata.Image, p namedPartition, toOwnDir bool) error {
	switch {
	case !toOwnDir:
		return kerr.LogDirNotFound
	case b.Replicas.Stalled():
		return kerr.KafkaStorageError
	}
	_, err := b.replica(image.TopicNamed(p.topic), p.index)
	if errcode.Of(err) == kerr.NotLeaderForPartition.Code {
		return kerr.ReplicaNotAvailable
	}
	return err
}

// logDir returns the name under which clients know the broker's one directory.
func (b *Broker) logDir() string {
	if absolute, err := filepath.Abs(b.Config.DataDir); err == nil {
		return absolute
	}
	return b.Config.DataDir
}
