package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// memberTasks is the tasks of a member of a streams group, named as in "0_3".
type memberTasks struct {
	Member  string   `json:"member"`
	Process string   `json:"process"`
	Active  []string `json:"active"`
	Standby []string `json:"standby"`
}

// streamsGroup gives each member the partitions that its active tasks read.
func (s *Session) streamsGroup(ctx context.Context, name string, d *GroupDescription) error {
	// franz-go does not route this request by itself.
	found := s.Kadm.FindGroupCoordinators(ctx, name)[name]
	if found.Err != nil {
		return Refused("describe group", name, found.Err, found.ErrMessage)
	}
	req := &kmsg.StreamsGroupDescribeRequest{Groups: []string{name}}
	resp, err := req.RequestWith(ctx, s.Client.Broker(int(found.NodeID)))
	if err != nil || len(resp.Groups) == 0 {
		return modernOutcome(name, false, err)
	}
	g := resp.Groups[0]
	if err := modernOutcome(name, true, kerr.ErrorForCode(g.ErrorCode)); err != nil {
		return err
	}
	d.GroupSummary, d.Assignor = GroupSummary{name, "streams", g.State, found.NodeID}, OrZero(g.AssignorName)
	inputs := map[string][]string{}
	for _, part := range OrZero(g.Topology).Subtopologies {
		topics := part.SourceTopics
		for _, t := range part.RepartitionSourceTopics {
			topics = append(topics, t.Topic)
		}
		inputs[part.SubtopologyID] = topics
		if len(g.Members) > 0 {
			d.subscribed = append(d.subscribed, topics...)
		}
	}
	l, err := s.Layout(ctx)
	if err != nil {
		return err
	}
	sizes := map[string]int{}
	for _, t := range l.Topics {
		sizes[t.Name] = len(t.Partitions)
	}
	for _, m := range g.Members {
		var read kadm.TopicsSet
		for _, tasks := range m.Assignment.ActiveTasks {
			for _, topic := range inputs[tasks.SubtopologyID] {
				// An input may have fewer partitions than its subtopology has tasks.
				beyond := func(partition int32) bool { return int(partition) >= sizes[topic] }
				read.Add(topic, slices.DeleteFunc(slices.Clone(tasks.Partitions), beyond)...)
			}
		}
		d.Members = append(d.Members, Member{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, flatten(read)})
		d.Tasks = append(d.Tasks, memberTasks{
			Member: m.MemberID, Process: m.ProcessID,
			Active: taskNames(m.Assignment.ActiveTasks), Standby: taskNames(m.Assignment.StandbyTasks),
		})
	}
	return nil
}

func taskNames(list []kmsg.TaskIDs) []string {
	names := []string{}
	for _, tasks := range list {
		for _, partition := range tasks.Partitions {
			names = append(names, fmt.Sprintf("%s_%d", tasks.SubtopologyID, partition))
		}
	}
	return names
}

func taskTable(members []memberTasks) string {
	rows := NewTable("MEMBER", "PROCESS", "ACTIVE", "STANDBY")
	for _, m := range members {
		rows.Add(m.Member, m.Process, strings.Join(m.Active, ","), strings.Join(m.Standby, ","))
	}
	return rows.String()
}
