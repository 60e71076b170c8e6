package cli

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/lag"
	"github.com/kserve-broker/kserve/protocol"
)

// groupLag is a group's position in every partition of its topics.
type groupLag struct {
	// LagPartial says that Lag leaves out partitions whose leader has not answered.
	LagPartial bool          `json:"lag_partial"`
	Offsets    []groupOffset `json:"offsets"`
	// Lag is nil if the group has no topics, or if no leader has answered.
	Lag *int64 `json:"lag"`

	total lag.Total
}

// groupOffset is a [lag.Position], as the command prints it.
type groupOffset struct {
	admin.TopicPartition
	OutOfRange    *bool   `json:"out_of_range"`
	Start         *int64  `json:"log_start"`
	Committed     *int64  `json:"committed"`
	HighWatermark *int64  `json:"high_watermark"`
	Lag           *int64  `json:"lag"`
	Member        *string `json:"member"`
	// SharedWith has the further members of a share group that are assigned the partition.
	SharedWith []string `json:"shared_with,omitempty"`
}

// offsetWords is how a type of group speaks of its offsets.
type offsetWords struct{ column, noun string }

func wordsFor(groupType string) offsetWords {
	if groupType == admin.ShareGroup {
		return offsetWords{"START-OFFSET", "start offset"}
	}
	return offsetWords{"COMMITTED", "commit"}
}

func (o groupOffset) members() string {
	if len(o.SharedWith) > 0 {
		return fmt.Sprintf("%s and %d more", *o.Member, len(o.SharedWith))
	}
	return OrZero(o.Member)
}

func topicsOf(partitions iter.Seq[admin.TopicPartition]) (names []string) {
	for id := range partitions {
		names = append(names, id.Topic)
	}
	return names
}

// logs returns the bounds of the partitions whose leaders answer within [ShortWait].
func (s *Session) logs(ctx context.Context, partitions []admin.Partition) map[admin.TopicPartition]*lag.Log {
	ctx, cancel := context.WithTimeout(ctx, ShortWait)
	defer cancel()
	// The starts and the ends are asked for at once. Otherwise one silent leader would use up the time of both requests.
	var (
		starts admin.Offsets
		asking sync.WaitGroup
	)
	asking.Go(func() {
		starts = admin.KnownOffsets(ctx, s.cluster(), partitions, admin.OffsetQuery{Timestamp: admin.Earliest})
	})
	ends := admin.KnownOffsets(ctx, s.cluster(), partitions, admin.OffsetQuery{Timestamp: admin.Latest})
	asking.Wait()
	logs := make(map[admin.TopicPartition]*lag.Log)
	for id, end := range ends {
		if start, ok := starts[id]; ok {
			logs[id] = &lag.Log{Start: start, HighWatermark: end}
		}
	}
	return logs
}

// addLogEnds asks for a log's end only where it decides whether an offset is in range, as the ACLs may refuse the question.
func (s *Session) addLogEnds(
	ctx context.Context, logs map[admin.TopicPartition]*lag.Log, partitions []admin.Partition, committed admin.Offsets,
) {
	ctx, cancel := context.WithTimeout(ctx, ShortWait)
	defer cancel()
	ahead := slices.DeleteFunc(slices.Clone(partitions), func(p admin.Partition) bool {
		log := logs[p.TopicPartition]
		return log == nil || committed[p.TopicPartition] <= log.HighWatermark
	})
	for id, end := range admin.KnownOffsets(ctx, s.cluster(), ahead, admin.OffsetQuery{Timestamp: admin.Latest, View: admin.ReplicaLog}) {
		if log := logs[id]; log != nil {
			log.End = end
		}
	}
}

// formerTopics names the topics that the last member of an empty group read. Only kserve tells them.
func (s *Session) formerTopics(ctx context.Context, group string) (names []string, _ error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = group
	asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{} // Null would ask for every offset.
	asked.UnknownTags.Set(protocol.FormerTopicsTag, nil)
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Groups = append(req.Groups, asked)
	resp, err := req.RequestWith(ctx, s.Client)
	if err != nil {
		return nil, Refused("read the topics of group", group, err, "")
	}
	for _, g := range resp.Groups {
		g.UnknownTags.Each(func(tag uint32, value []byte) {
			if tag == protocol.FormerTopicsTag {
				names = strings.Fields(string(value))
			}
		})
	}
	return names, nil
}

// addLag covers all partitions of the topics in which the group has an offset, an assignment or a subscription,
// or which its last member read.
func (d *GroupDescription) addLag(ctx context.Context, s *Session, l admin.Layout) error {
	progress, err := s.progress(ctx, d.GroupSummary)
	if err != nil {
		return err
	}
	readers := map[admin.TopicPartition][]string{}
	for _, m := range d.Members {
		for _, id := range m.Partitions {
			readers[id] = append(readers[id], m.ID)
		}
	}
	topics := slices.Concat(progress.topics, topicsOf(maps.Keys(readers)), d.subscribed)
	partitions := l.Only(topics).Partitions()
	logs := s.logs(ctx, partitions)
	s.addLogEnds(ctx, logs, partitions, progress.offsets)
	d.Offsets = []groupOffset{}
	for _, p := range partitions {
		id := p.TopicPartition
		at := progress.position(id, logs[id])
		o := groupOffset{
			TopicPartition: id, OutOfRange: at.OutOfRange, Start: at.Start,
			Committed: at.Committed, HighWatermark: at.HighWatermark, Lag: at.Lag,
		}
		if members := readers[id]; len(members) > 0 {
			o.Member, o.SharedWith = &members[0], members[1:]
		}
		d.Offsets = append(d.Offsets, o)
		d.total.Add(at)
	}
	d.Lag = d.total.Lag()
	d.LagPartial = d.total.Partial()
	return nil
}

// note says why a partition's lag is not its high watermark less its offset. It is empty if it is that.
func (o groupOffset) note(words offsetWords) string {
	switch {
	case o.HighWatermark == nil:
		return "no leader answers"
	case o.Lag == nil:
		return "no share coordinator answers"
	case o.Committed == nil:
		return "no " + words.noun
	case !*o.OutOfRange:
		return ""
	case *o.Committed < *o.Start:
		return "out of range: the log starts at " + Number(*o.Start)
	default:
		return "out of range: beyond the end"
	}
}

// offsetTable has a column of notes only if some partition needs one.
func (g groupLag) offsetTable(words offsetWords) string {
	rows := NewTable("TOPIC", "PARTITION", words.column, "HIGH-WATERMARK", "LAG", "MEMBER", "NOTE")
	for _, o := range g.Offsets {
		rows.Add(o.Topic, Number(o.Partition), Optional(o.Committed), Optional(o.HighWatermark), Optional(o.Lag),
			o.members(), o.note(words))
	}
	if !slices.ContainsFunc(g.Offsets, func(o groupOffset) bool { return o.note(words) != "" }) {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	return rows.String()
}

func (g groupLag) lagSummary(words offsetWords) string {
	if g.Lag == nil {
		return "The lag is not known, as no leader answers: see kserve health.\n"
	}
	text := fmt.Sprintf("The lag is %d.\n", *g.Lag)
	if g.LagPartial {
		text = fmt.Sprintf("The lag is at least %d. No leader answers for %s.\n", *g.Lag, Count(g.total.Unanswered, "partition"))
	}
	if g.total.Uncommitted+g.total.OutOfRange > 0 {
		text += "Without a " + words.noun + " that is in range, a partition's whole log counts. " +
			"A consumer that starts at the latest offset skips it.\n"
	}
	return text
}
