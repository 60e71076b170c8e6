package kafkatool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/cli"
)

const resetTargets = "to-earliest to-latest to-current to-offset to-datetime by-duration shift-by"

func (g groupsCall) declareReset() {
	for _, name := range []string{"to-earliest", "to-latest", "to-current"} {
		g.Bool(name, false, "Where to reset to.")
	}
	g.String("to-datetime", "", "Reset to a time like 2026-01-31T12:00:00.000, in UTC unless it has a zone.")
	g.String("by-duration", "", "Reset to a time as long ago as P1DT2H30M.")
	g.Bool("all-topics", false, "Reset every partition that the group has an offset for.")
	g.Bool("execute", false, "Carry the reset out.")
	g.Bool("dry-run", false, "Only show the new offsets, which is the default.")
}

func (g groupsCall) target() (t cli.ResetTarget, err error) {
	name, err := g.oneOf(strings.Fields(resetTargets)...)
	if err != nil {
		return t, err
	}
	switch text := g.Lookup(name).Value.String(); name {
	case "to-earliest", "to-latest":
		err = t.UnmarshalText([]byte(strings.TrimPrefix(name, "to-")))
	case "to-offset":
		t.Offset = g.offset
	case "to-current", "shift-by":
		t.Shift = g.shift
	case "by-duration":
		ago, err := parsePeriod(text)
		t.Timestamp = max(time.Now().Add(-ago).UnixMilli(), 0)
		return t, err
	default:
		at, err := parseDatetime(text)
		t.Timestamp = max(at.UnixMilli(), 0)
		return t, err
	}
	return t, err
}

// parseDatetime reads a time with any of the zones that Kafka's tool takes, or in UTC without one.
func parseDatetime(text string) (time.Time, error) {
	for _, zone := range []string{"", "Z"} {
		if at, err := cli.ParseZonedTime(text + zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("--to-datetime must be like 2026-01-31T12:00:00.000, with or without a zone, not %.40q", text)
}

// parsePeriod reads ISO 8601's days, hours, minutes and seconds.
func parsePeriod(text string) (time.Duration, error) {
	rest, ok := strings.CutPrefix(strings.ToLower(text), "p")
	date, clock, _ := strings.Cut(rest, "t")
	days, inDays := strings.CutSuffix(cmp.Or(date, "0d"), "d")
	whole, badDays := strconv.ParseUint(days, 10, 16)
	part, badClock := time.ParseDuration(cmp.Or(clock, "0s"))
	if !ok || !inDays || date+clock == "" || badDays != nil || badClock != nil || part < 0 {
		return 0, errors.New("--by-duration must be like PT30M or P1DT2H")
	}
	return time.Duration(whole)*24*time.Hour + part, nil
}

// selection reads the values of --topic.
func (g groupsCall) selection() (topics []string, wanted func(admin.TopicPartition) bool, _ error) {
	partitions := make(map[string][]int64)
	for _, text := range *g.topics {
		name, list, _ := strings.Cut(text, ":")
		topics = append(topics, name)
		for _, digits := range cli.SplitList(list) {
			index, err := cli.ParseWhole(digits, 0, math.MaxInt32)
			if err != nil {
				return nil, nil, fmt.Errorf("--topic must be NAME or NAME:0,1: %w", err)
			}
			partitions[name] = append(partitions[name], index)
		}
	}
	return topics, func(id admin.TopicPartition) bool {
		return len(partitions[id.Topic]) == 0 || slices.Contains(partitions[id.Topic], int64(id.Partition))
	}, nil
}

func (g groupsCall) reset() (cli.Job, error) {
	to, badTarget := g.target()
	_, badScope := g.oneOf("topic", "all-topics")
	if len(g.given("execute", "dry-run")) > 1 {
		return nil, errors.New("--execute does not go with --dry-run")
	}
	topics, wanted, badTopic := g.selection()
	// Kafka's --all-topics takes only the partitions in which the group has an offset.
	choose := func(l admin.Layout, committed admin.Offsets) ([]admin.Partition, error) {
		if len(topics) == 0 && len(committed) == 0 {
			return nil, errors.New("the group has no offsets: name a topic with --topic")
		}
		chosen := slices.DeleteFunc(l.Partitions(), func(p admin.Partition) bool {
			return !wanted(p.TopicPartition) || len(topics) == 0 && committed.Find(p.TopicPartition) == nil
		})
		if len(chosen) == 0 {
			return nil, errNoSuchPartition
		}
		return chosen, nil
	}
	return g.each(func(ctx context.Context, s *cli.Session, name string) error {
		changes, err := (&cli.ResetGroup{Name: name, To: to, Topic: topics, DryRun: !g.isOn("execute")}).Apply(ctx, s, choose)
		if err != nil {
			return err
		}
		rows := cli.NewTable("GROUP", "TOPIC", "PARTITION", "NEW-OFFSET")
		for _, change := range changes {
			rows.Add(name, change.Topic, cli.Number(change.Partition), cli.Number(change.To))
		}
		_, err = fmt.Fprint(s.Out, "\n", spaced(rows))
		return err
	}), cmp.Or(badTarget, badScope, badTopic)
}

// offsetRows lists what Kafka's tool does: the partitions that have an offset or an owner, with the high
// watermark less the offset as their lag, even where that offset is out of range.
func offsetRows(ctx context.Context, s *cli.Session, d cli.GroupDescription, l admin.Layout) (cli.Table, error) {
	committed, err := s.Committed(ctx, d.Name)
	if err != nil {
		return nil, err
	}
	owners := d.Owners()
	for id := range committed {
		if _, owned := owners[id]; !owned {
			owners[id] = cli.Member{}
		}
	}
	watermarks := s.HighWatermarks(ctx, slices.DeleteFunc(l.Partitions(), func(p admin.Partition) bool {
		_, listed := owners[p.TopicPartition]
		return !listed
	}))
	rows := cli.NewTable("GROUP", "TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CONSUMER-ID", "HOST", "CLIENT-ID")
	for _, id := range slices.SortedFunc(maps.Keys(owners), admin.TopicPartition.Compare) {
		offset := committed.Find(id)
		end := watermarks.Find(id)
		var behind string
		if offset != nil && end != nil {
			behind = cli.Number(*end - *offset)
		}
		owner := owners[id]
		rows.Add(d.Name, id.Topic, cli.Number(id.Partition), cli.Optional(offset), cli.Optional(end), behind, owner.ID,
			owner.Host, owner.ClientID)
	}
	return rows, nil
}

func (g groupsCall) deleteOffsets(ctx context.Context, s *cli.Session, name string) error {
	topics, wanted, err := g.selection()
	if err != nil {
		return err
	}
	l, err := s.Layout(ctx, topics...)
	if err != nil {
		return err
	}
	var set kadm.TopicsSet
	rows := cli.NewTable("TOPIC", "PARTITION", "STATUS")
	for _, p := range l.Partitions() {
		if wanted(p.TopicPartition) {
			set.Add(p.Topic, p.Partition)
			rows.Add(p.Topic, cli.Number(p.Partition), "Successful")
		}
	}
	if len(set) == 0 {
		return errNoSuchPartition
	}
	results, err := s.Kadm.DeleteOffsets(ctx, name, set)
	results.EachError(func(_ string, _ int32, failure error) { err = cmp.Or(err, failure) })
	if err != nil {
		return cli.Refused("delete the offsets of group", name, err, "")
	}
	_, err = fmt.Fprintf(s.Out, "Request succeeded for deleting offsets from group %s.\n\n%s", visible.Line(name), spaced(rows))
	return err
}
