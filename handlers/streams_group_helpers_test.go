package handlers_test

import "github.com/twmb/franz-go/pkg/kmsg"

const noStreamsDelay = "group.streams.initial.rebalance.delay.ms=0"

type streamsSubtopology = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology

// streamsJoin returns the first heartbeat of a member whose application reads one topic, and keeps the given changelogs.
func streamsJoin(group, member, source string, changelogs ...kmsg.TopicInfo) *kmsg.StreamsGroupHeartbeatRequest {
	return &kmsg.StreamsGroupHeartbeatRequest{
		Version: 1, Group: group, MemberID: member, ProcessID: &member, RebalanceTimeoutMillis: 60_000,
		ActiveTasks: []kmsg.TaskIDs{}, StandbyTasks: []kmsg.TaskIDs{}, WarmupTasks: []kmsg.TaskIDs{},
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{
			Subtopologies: []streamsSubtopology{{SubtopologyID: "0", SourceTopics: []string{source}, StateChangelogTopics: changelogs}},
		},
	}
}
