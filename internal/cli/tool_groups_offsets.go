package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const resetTargets = "to-earliest to-latest to-current to-offset to-datetime by-duration shift-by"

func (g groupsLine) declareReset() {
	for _, name := range []string{"to-earliest", "to-latest", "to-current"} {
		g.Bool(name, false, "Where to reset to.")
	}
	g.Uint64("to-offset", 0, "Reset to this offset.")
	g.Int64("shift-by", 0, "Move by this many records, forward or back.")
	g.String("to-datetime", "", "Reset to a time like 2026-01-31T12:00:00.000, in UTC unless it has a zone.")
	g.String("by-duration", "", "Reset to a time as long ago as P1DT2H30M.")
	g.Bool("all-topics", false, "Reset every partition that the group has an offset for.")
	g.Bool("execute", false, "Carry the reset out.")
	g.Bool("dry-run", false, "Only show the new offsets, which is the default.")
}

func (g groupsLine) target() (t target, err error) {
	name, err := g.oneOf(strings.Fields(resetTargets)...)
	if err != nil {
		return t, err
	}
	switch text := g.Lookup(name).Value.String(); name {
	case "to-earliest", "to-latest":
		err = t.UnmarshalText([]byte(strings.TrimPrefix(name, "to-")))
	case "to-current", "shift-by":
		shift, _ := strconv.ParseInt(text, 10, 64) // the flag is a number, or else means none
		t.shift = &shift
	case "by-duration":
		ago, err := parsePeriod(text)
		t.query.timestamp = max(time.Now().Add(-ago).UnixMilli(), 0)
		return t, err
	default:
		if err = t.UnmarshalText([]byte(text)); err != nil && t.UnmarshalText([]byte(text+"Z")) == nil {
			err = nil
		}
	}
	return t, err
}

// parsePeriod reads ISO 8601's days, hours, minutes and seconds.
func parsePeriod(text string) (time.Duration, error) {
	rest, ok := strings.CutPrefix(strings.ToLower(text), "p")
	date, clock, _ := strings.Cut(rest, "t")
	days, inDays := strings.CutSuffix(cmp.Or(date, "0d"), "d")
	whole, badDays := strconv.ParseUint(days, 10, 16)
	part, badClock := time.ParseDuration(cmp.Or(clock, "0s"))
	if !ok || !inDays || date+clock == "" || badDays != nil || badClock != nil {
		return 0, errors.New("--by-duration must be like PT30M or P1DT2H")
	}
	return time.Duration(whole)*24*time.Hour + part, nil
}

// selection reads the values of --topic.
func (g groupsLine) selection() (topics []string, wanted func(partitionID) bool) {
	partitions := make(map[string][]string)
	for _, text := range *g.topics {
		name, list, _ := strings.Cut(text, ":")
		topics, partitions[name] = append(topics, name), append(partitions[name], splitList(list)...)
	}
	return topics, func(id partitionID) bool {
		return len(partitions[id.Topic]) == 0 || slices.Contains(partitions[id.Topic], number(id.Partition))
	}
}

func (g groupsLine) reset() (job, error) {
	to, badTarget := g.target()
	_, badScope := g.oneOf("topic", "all-topics")
	if len(g.given("execute", "dry-run")) > 1 {
		return nil, errors.New("--execute does not go with --dry-run")
	}
	topics, wanted := g.selection()
	return g.each(func(ctx context.Context, s *session, name string) error {
		changes, err := (&resetGroup{Name: name, To: to, Topic: topics, DryRun: !g.isOn("execute")}).apply(ctx, s, wanted)
		if err != nil {
			return err
		}
		rows := newTable("GROUP", "TOPIC", "PARTITION", "NEW-OFFSET")
		for _, change := range changes {
			rows.add(name, change.Topic, number(change.Partition), number(change.To))
		}
		_, err = fmt.Fprint(s.Out, "\n", rows.spaced())
		return err
	}), cmp.Or(badTarget, badScope)
}

func (g groupsLine) deleteOffsets(ctx context.Context, s *session, name string) error {
	topics, wanted := g.selection()
	l, err := s.layout(ctx, topics...)
	if err != nil {
		return err
	}
	var set kadm.TopicsSet
	rows := newTable("TOPIC", "PARTITION", "STATUS")
	for _, p := range l.partitions() {
		if wanted(p.partitionID) {
			set.Add(p.Topic, p.Partition)
			rows.add(p.Topic, number(p.Partition), "Successful")
		}
	}
	if len(set) == 0 {
		return errNoSuchPartition
	}
	results, err := s.admin.DeleteOffsets(ctx, name, set)
	results.EachError(func(_ string, _ int32, failure error) { err = cmp.Or(err, failure) })
	if err != nil {
		return refused("delete the offsets of group", name, err, "")
	}
	_, err = fmt.Fprintf(s.Out, "Request succeeded for deleting offsets from group %s.\n\n%s", printable(name), rows.spaced())
	return err
}
