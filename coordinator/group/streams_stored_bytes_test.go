package group_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The story writes every type of a streams group's records, with each optional field present and absent.
func TestStoredBytesOfStreamsGroupsDoNotChange(t *testing.T) {
	runStreams(t, func(t *testing.T, g *testGroup) {
		static := func(b *streamsHeartbeat) { b.InstanceID = new("i") }
		repartitioned := func(b *streamsHeartbeat) {
			s := &b.Topology.Subtopologies[0]
			s.RepartitionSinkTopics = []string{"r"}
			s.RepartitionSourceTopics = []kmsg.TopicInfo{
				{Topic: "r", NumPartitions: 2, ReplicationFactor: 1, Configs: []kmsg.TopicInfoConfig{{Key: "retention.ms", Value: "-1"}}},
			}
			s.CopartitionGroups = []kmsg.StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup{
				{SourceTopics: []int16{0}, RepartitionSourceTopics: []int16{0}},
			}
		}
		other := g.named("other")
		g.want("a group that is not ready", other.thread("a", 0, repartitioned), "2 []/[] status 3")
		g.want("a joins with every field", g.thread("a", 0, static, func(b *streamsHeartbeat) {
			b.RackID, b.UserEndpoint = new("rack"), &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "h", Port: 65535}
			b.ClientTags = []kmsg.StreamsGroupHeartbeatRequestClientTag{{Key: "zone", Value: "z"}}
		}), "2 [0 1]/[]")
		g.want("b joins with few", g.thread("b", 0), "3 []/[0]")
		g.want("a revokes", g.thread("a", 2), "2 [0]/[1]")
		g.want("a goes away", g.thread("a", -2, static), "-2")
		g.reloadStreams()
		g.want("a leaves", g.thread("a", -1), "-1")
		g.want("b leaves", g.thread("b", -1), "-1")
		wantErr(t, "deleting the group", g.delete(), nil)

		var got strings.Builder
		for _, r := range g.log() {
			fmt.Fprintf(&got, "%x:%x\n", r.Key, r.Value)
		}
		want, err := os.ReadFile("testdata/streams_records.txt")
		wantErr(t, "reading the fixture", err, nil)
		equal(t, "the keys and values", strings.Fields(got.String()), strings.Fields(string(want)))
	}, oneStandby)
}
