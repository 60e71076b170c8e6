package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

type resetGroup struct {
	Name      string   `arg:"" help:"The group."`
	To        target   `required:"" placeholder:"WHERE" help:"earliest, latest, an offset, or a time like 2026-01-31T12:00:00Z."`
	Topic     []string `placeholder:"NAME" help:"Only this topic (default: all of the group's topics). May be repeated."`
	Partition []int32  `placeholder:"N" help:"Only this partition of the one topic (default: all). May be repeated, or a list like 0,2."`
	DryRun    bool     `help:"Show the new offsets, and change nothing."`
}

func (*resetGroup) Help() string {
	return examples(
		"kserve groups reset billing --to earliest",
		"kserve groups reset billing --topic orders --partition 0,2 --to 1500",
		"kserve groups reset billing --topic orders --to 2026-01-31T12:00:00Z --dry-run")
}

// A target is an offset, a distance from the group's own, or else a question for each partition's leader.
type target struct {
	offset, shift *int64
	query         offsetQuery
}

func (t *target) UnmarshalText(text []byte) error {
	offset, notOffset := strconv.ParseInt(string(text), 10, 64)
	at, notTime := time.Parse(time.RFC3339, string(text))
	switch {
	case strings.EqualFold(string(text), "earliest"):
		t.query = earliest
	case strings.EqualFold(string(text), "latest"):
		t.query = latest
	case notOffset == nil && offset >= 0:
		t.offset = &offset
	case notTime == nil:
		t.query.timestamp = max(at.UnixMilli(), 0)
	default:
		return fmt.Errorf("%q is not earliest, latest, an offset, or a time with its zone like 2026-01-31T12:00:00Z", text)
	}
	return nil
}

// resolve keeps an offset within each partition's log, and takes the end for a time past it.
func (t target) resolve(ctx context.Context, s *session, partitions []partition, committed offsets) (offsets, error) {
	starts, ends, err := s.bounds(ctx, partitions, false)
	if err != nil {
		return nil, err
	}
	if t.offset != nil {
		for id, end := range ends {
			ends[id] = min(max(*t.offset, starts[id]), end)
		}
		return ends, nil
	}
	if t.shift != nil {
		for id, end := range ends {
			if at, ok := committed[id]; ok {
				ends[id] = at + min(max(*t.shift, starts[id]-at), end-at)
			} else if *t.shift != 0 {
				return nil, fmt.Errorf("the group has no offset for %s to shift: reset it to a place instead", id)
			}
		}
		return ends, nil
	}
	found, err := s.allOffsets(ctx, partitions, t.query)
	for id, offset := range found {
		if offset < 0 {
			found[id] = ends[id]
		}
	}
	return found, err
}

type offsetChange struct {
	partitionID
	From *int64 `json:"from"`
	To   int64  `json:"to"`
}

func (c *resetGroup) run(ctx context.Context, s *session) error {
	changes, err := c.apply(ctx, s, c.choose)
	if err != nil {
		return err
	}
	rows := newTable("TOPIC", "PARTITION", "FROM", "TO")
	for _, change := range changes {
		rows.add(change.Topic, number(change.Partition), optional(change.From), number(change.To))
	}
	return show(s, changes, rows.String())
}

// choose returns the partitions that --partition names, or else all.
func (c *resetGroup) choose(l layout, _ offsets) ([]partition, error) {
	if len(c.Partition) == 0 {
		return l.partitions(), nil
	}
	if len(l.topics) > 1 {
		return nil, fmt.Errorf("--partition is for one topic, and this reset is about %d: name one with --topic", len(l.topics))
	}
	t := l.topics[0]
	var chosen []partition
	for _, index := range slices.Compact(slices.Sorted(slices.Values(c.Partition))) {
		if index < 0 || int(index) >= len(t.partitions) {
			return nil, fmt.Errorf("topic %q has no partition %d: its last is %d", t.name, index, len(t.partitions)-1)
		}
		chosen = append(chosen, t.partitions[index])
	}
	return chosen, nil
}

// A partitionChoice picks the partitions to move from the topics of a reset, of which there is at least one.
type partitionChoice func(topics layout, committed offsets) ([]partition, error)

// apply moves the offsets of the partitions that are chosen from the named topics, or else from the group's.
func (c *resetGroup) apply(ctx context.Context, s *session, choose partitionChoice) ([]offsetChange, error) {
	// With --topic, a group can be given its place before its first consumer starts.
	switch d, err := s.group(ctx, c.Name); {
	case err != nil && (!isMissing(err) || len(c.Topic) == 0):
		return nil, err
	case len(d.Members) > 0:
		return nil, stillActive(c.Name)
	}
	committed, err := s.committed(ctx, c.Name)
	if err != nil {
		return nil, err
	}
	l, err := s.layout(ctx, slices.Compact(slices.Sorted(slices.Values(c.Topic)))...)
	if err != nil {
		return nil, err
	}
	if len(c.Topic) == 0 {
		former, err := s.formerTopics(ctx, c.Name)
		if err != nil {
			return nil, err
		}
		l = l.only(append(former, topicsOf(maps.Keys(committed))...))
	}
	if len(l.topics) == 0 {
		return nil, fmt.Errorf("group %q has no offsets: name a topic with --topic", c.Name)
	}
	partitions, err := choose(l, committed)
	if err != nil {
		return nil, err
	}
	targets, err := c.To.resolve(ctx, s, partitions, committed)
	if err != nil {
		return nil, err
	}
	var (
		changes []offsetChange
		commit  kadm.Offsets
	)
	for _, p := range partitions {
		change := offsetChange{p.partitionID, committed.find(p.partitionID), targets[p.partitionID]}
		changes = append(changes, change)
		commit.AddOffset(p.Topic, p.Partition, change.To, -1)
	}
	if c.DryRun {
		s.note("This is a dry run: nothing changes.")
	} else if err := s.admin.CommitAllOffsets(ctx, c.Name, commit); errors.Is(err, kerr.UnknownMemberID) {
		return nil, stillActive(c.Name)
	} else if err != nil {
		return nil, refused("reset group", c.Name, err, "")
	}
	return changes, nil
}
