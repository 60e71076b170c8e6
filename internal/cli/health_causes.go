package cli

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/protocol"
)

// The requests in this file only add detail to what health reports. If the broker is not kserve, or the user may not make
// them, health reports what it knows without them.

// leaderlessRemedy says which brokers the partitions without a leader wait for, and how to go on without them.
func (s *Session) leaderlessRemedy(ctx context.Context, l admin.Layout) string {
	req := kmsg.NewPtrDescribeTopicPartitionsRequest()
	electable := false
	for _, t := range l.Topics {
		leaderless := slices.DeleteFunc(slices.Clone(t.Partitions), func(p admin.Partition) bool { return !p.Offline() })
		if len(leaderless) > 0 {
			req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: t.Name})
		}
		electable = electable ||
			slices.ContainsFunc(leaderless, func(p admin.Partition) bool { return slices.ContainsFunc(p.Replicas, l.IsLive) })
	}
	if len(req.Topics) == 0 {
		return ""
	}
	remedy := "see kserve topics describe --unavailable-partitions"
	if awaited := s.awaitedBrokers(ctx, req); len(awaited) > 0 {
		remedy += ", and start " + strings.Join(awaited, " and ") + ", for whose records the cluster waits"
	} else if electable {
		remedy += ", and the brokers' logs, which name any damaged replica; stop its broker and run kserve repair"
	}
	if electable {
		command := "kserve topics elect --unclean"
		if len(req.Topics) == 1 {
			command = config.UncleanElectionLine(req.Topics[0].Topic)
		}
		remedy += ", or give up the records that no running broker can read with " + command
	}
	return remedy
}

func (s *Session) awaitedBrokers(ctx context.Context, req *kmsg.DescribeTopicPartitionsRequest) (names []string) {
	req.UnknownTags.Set(protocol.AwaitedTag, nil)
	var awaited []int32
	for _, p := range s.DescribePartitions(ctx, req) {
		awaited = append(awaited, taggedNumbers(p.UnknownTags, protocol.AwaitedTag)...)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(awaited))) {
		names = append(names, "broker "+Number(id))
	}
	return names
}

// askDirectory notes what a broker has set aside, and why it does not write to the tier. A leader that waits for the
// tier is a problem, and so is a disk that takes no writes.
func (s *Session) askDirectory(ctx context.Context, b admin.Broker) (h brokerHealth) {
	dirs := s.askLogDirs(ctx, b, protocol.SetAsideTag, protocol.TierReadOnlyTag, protocol.TierAwaitedTag, protocol.DiskTroubleTag)
	for _, dir := range dirs {
		if n := taggedNumbers(dir.UnknownTags, protocol.SetAsideTag); len(n) > 0 && n[0] > 0 {
			h.notes = append(h.notes, fmt.Sprintf(
				"broker %d has set aside %s in %s/set-aside: read reasons.txt there, and remove what you do not need",
				b.ID, Count(int(n[0]), "item"), visible.Line(dir.Dir)))
		}
		dir.UnknownTags.Each(func(tag uint32, reason []byte) {
			if tag == protocol.TierReadOnlyTag {
				h.notes = append(h.notes, "the tier is read-only: "+visible.Line(string(reason)))
			}
			if tag == protocol.TierAwaitedTag && len(reason) > 0 {
				h.problem = fmt.Sprintf("broker %d waits for the tier before it serves %s", b.ID, visible.Line(string(reason)))
			}
			if tag == protocol.DiskTroubleTag {
				h.problem = fmt.Sprintf("broker %d cannot write: %s", b.ID, visible.Line(string(reason)))
				h.diskTrouble = true
			}
		})
	}
	return h
}

// consoleProblems returns the faults, damage and warnings that the console shows. Any broker knows them all, so the first
// answer counts. Only a few brokers are asked, since each asks all others in turn.
func (s *Session) consoleProblems(ctx context.Context, brokers []admin.Broker) []inspect.HealthProblem {
	const maxAsked = 3
	asked := brokers[:min(len(brokers), maxAsked)]
	answers := make(chan []inspect.HealthProblem, len(asked))
	for _, b := range asked {
		go func() { answers <- s.askForProblems(ctx, b) }()
	}
	for range asked {
		if problems := <-answers; problems != nil {
			return problems
		}
	}
	return nil
}

// askForProblems returns nil if the broker does not tell.
func (s *Session) askForProblems(ctx context.Context, b admin.Broker) (problems []inspect.HealthProblem) {
	dirs := s.askLogDirs(ctx, b, protocol.ProblemsTag)
	if len(dirs) == 0 {
		return nil
	}
	dirs[0].UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == protocol.ProblemsTag && json.Unmarshal(value, &problems) != nil {
			problems = nil
		}
	})
	return problems
}

// askLogDirs asks a broker for some of kserve's own tagged fields in DescribeLogDirs. It returns nil if there is no answer.
func (s *Session) askLogDirs(ctx context.Context, b admin.Broker, tags ...uint32) []kmsg.DescribeLogDirsResponseDir {
	req := kmsg.NewPtrDescribeLogDirsRequest()
	req.Topics = []kmsg.DescribeLogDirsRequestTopic{} // Null would ask for every partition.
	for _, tag := range tags {
		req.UnknownTags.Set(tag, nil)
	}
	resp, err := req.RequestWith(ctx, s.Client.Broker(int(b.ID)))
	if err != nil {
		return nil
	}
	return resp.Dirs
}

func taggedNumbers(tags kmsg.Tags, tag uint32) (numbers []int32) {
	tags.Each(func(key uint32, value []byte) {
		for ; key == tag && len(value) >= 4; value = value[4:] {
			numbers = append(numbers, int32(binary.BigEndian.Uint32(value)))
		}
	})
	return numbers
}
