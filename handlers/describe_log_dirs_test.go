package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestDescribeLogDirs(t *testing.T) {
	type logs = []kmsg.DescribeLogDirsResponseDirTopicPartition
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		fill(t, m, newTopic(t, m, "t", 2), 1, "a")
		size := int64(len(batch(plain, "a")))
		m.Disk.SetCapacity(1 << 30)
		eachVersion(m, kmsg.DescribeLogDirs, func(v int16) {
			dir := sim.Ask[*kmsg.DescribeLogDirsResponse](m, &kmsg.DescribeLogDirsRequest{Version: v}).Dirs[0]
			equal(t, at(v, "the volume"), dir.TotalBytes, since[int64](v, 4, 1<<30, -1))
			equal(t, at(v, "its free part"), dir.UsableBytes, since(v, 4, 1<<30-m.Disk.Used(), -1))
			ask := func(topics []kmsg.DescribeLogDirsRequestTopic) []kmsg.DescribeLogDirsResponseDirTopic {
				return sim.Ask[*kmsg.DescribeLogDirsResponse](m, &kmsg.DescribeLogDirsRequest{Version: v, Topics: topics}).Dirs[0].Topics
			}
			equal(t, at(v, "all"), ask(nil)[0].Partitions, logs{{Partition: 0}, {Partition: 1, Size: size}})
			some := ask([]kmsg.DescribeLogDirsRequestTopic{{Topic: "t", Partitions: []int32{1, 9}}, {Topic: "unknown", Partitions: []int32{0}}})
			equal(t, at(v, "some"), some, []kmsg.DescribeLogDirsResponseDirTopic{{Topic: "t", Partitions: logs{{Partition: 1, Size: size}}}})
			equal(t, at(v, "none"), len(ask([]kmsg.DescribeLogDirsRequestTopic{})), 0)
		})
	})
}
