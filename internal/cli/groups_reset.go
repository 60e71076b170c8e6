package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/admin"
)

// ResetGroup is the command kserve groups reset.
type ResetGroup struct {
	Name      string      `arg:"" help:"The group."`
	To        ResetTarget `required:"" placeholder:"WHERE" help:"earliest, latest, an offset, or a time like 2026-01-31T12:00:00Z."`
	Topic     []string    `placeholder:"NAME" help:"Only this topic (default: all of the group's topics). May be repeated."`
	Partition []int32     `placeholder:"N" help:"Only this partition of the one topic (default: all). May be repeated, or a list like 0,2."`
	Share     bool        `help:"If the group does not exist yet, create it as a share group."`
	DryRun    bool        `help:"Show the new offsets, and change nothing."`
}

// Help is shown by kong.
func (*ResetGroup) Help() string {
	return examples(
		"kserve groups reset billing --to earliest",
		"kserve groups reset workers --share --topic jobs --to earliest",
		"kserve groups reset billing --topic orders --partition 0,2 --to 1500",
		"kserve groups reset billing --topic orders --to 2026-01-31T12:00:00Z --dry-run")
}

// A ResetTarget is an [admin.ResetTarget] as --to spells it.
type ResetTarget struct{ admin.ResetTarget }

// UnmarshalText reads the value of --to.
func (t *ResetTarget) UnmarshalText(text []byte) error {
	offset, notOffset := strconv.ParseInt(string(text), 10, 64)
	at, notTime := time.Parse(time.RFC3339, string(text))
	switch {
	case strings.EqualFold(string(text), "earliest"):
		t.Timestamp = admin.Earliest
	case strings.EqualFold(string(text), "latest"):
		t.Timestamp = admin.Latest
	case notOffset == nil && offset >= 0:
		t.Offset = &offset
	case notTime == nil:
		t.Timestamp = max(at.UnixMilli(), 0)
	default:
		return fmt.Errorf("%q is not earliest, latest, an offset, or a time with its zone like 2026-01-31T12:00:00Z", text)
	}
	return nil
}

// OffsetChange is what a reset does to one partition. From is nil if the group had no offset there.
type OffsetChange struct {
	admin.TopicPartition
	From *int64 `json:"from"`
	To   int64  `json:"to"`
}

func (c *ResetGroup) run(ctx context.Context, s *Session) error {
	changes, err := c.Apply(ctx, s, c.choose)
	if err != nil {
		return err
	}
	rows := NewTable("TOPIC", "PARTITION", "FROM", "TO")
	for _, change := range changes {
		rows.Add(change.Topic, Number(change.Partition), Optional(change.From), Number(change.To))
	}
	return show(s, changes, rows.String())
}

// choose returns the partitions that --partition names, or else all.
func (c *ResetGroup) choose(l admin.Layout, _ admin.Offsets) ([]admin.Partition, error) {
	if len(c.Partition) == 0 {
		return l.Partitions(), nil
	}
	if len(l.Topics) > 1 {
		return nil, fmt.Errorf("--partition is for one topic, and this reset is about %d: name one with --topic", len(l.Topics))
	}
	t := l.Topics[0]
	var chosen []admin.Partition
	for _, index := range slices.Compact(slices.Sorted(slices.Values(c.Partition))) {
		if index < 0 || int(index) >= len(t.Partitions) {
			return nil, fmt.Errorf("topic %q has no partition %d: its last is %d", t.Name, index, len(t.Partitions)-1)
		}
		chosen = append(chosen, t.Partitions[index])
	}
	return chosen, nil
}

// A PartitionChoice picks the partitions to move from the topics of a reset, of which there is at least one.
type PartitionChoice func(topics admin.Layout, committed admin.Offsets) ([]admin.Partition, error)

// group finds the group to be reset. With --topic, a group can be given offsets before its first consumer starts.
func (c *ResetGroup) group(ctx context.Context, s *Session) (GroupSummary, error) {
	switch d, err := s.Group(ctx, c.Name); {
	case IsMissing(err) && len(c.Topic) > 0 && c.Share:
		return GroupSummary{Name: c.Name, Type: admin.ShareGroup}, nil
	case IsMissing(err) && len(c.Topic) > 0:
		return GroupSummary{Name: c.Name}, nil
	case err == nil && c.Share && d.Type != admin.ShareGroup:
		return d.GroupSummary, fmt.Errorf("group %q is a %s group: leave out --share, or choose another name", c.Name, d.Type)
	case len(d.Members) > 0:
		return d.GroupSummary, stillActive(c.Name)
	default:
		return d.GroupSummary, err
	}
}

// Apply moves the offsets of the partitions that are chosen from the named topics, or else from the group's.
func (c *ResetGroup) Apply(ctx context.Context, s *Session, choose PartitionChoice) ([]OffsetChange, error) {
	g, err := c.group(ctx, s)
	if err != nil {
		return nil, err
	}
	progress, err := s.progress(ctx, g)
	if err != nil {
		return nil, err
	}
	committed := progress.offsets
	l, err := s.Layout(ctx, slices.Compact(slices.Sorted(slices.Values(c.Topic)))...)
	if err != nil {
		return nil, err
	}
	if len(c.Topic) == 0 {
		l = l.Only(progress.topics)
	}
	if len(l.Topics) == 0 {
		return nil, fmt.Errorf("group %q has no offsets: name a topic with --topic", c.Name)
	}
	partitions, err := choose(l, committed)
	if err != nil {
		return nil, err
	}
	targets, _, err := c.To.Resolve(func(q admin.OffsetQuery) (admin.Offsets, error) { return s.AllOffsets(ctx, partitions, q) }, committed)
	if err != nil {
		return nil, err
	}
	var changes []OffsetChange
	for _, p := range partitions {
		changes = append(changes, OffsetChange{p.TopicPartition, committed.Find(p.TopicPartition), targets[p.TopicPartition]})
	}
	if c.DryRun {
		s.Note("This is a dry run: nothing changes.")
		return changes, nil
	}
	err = admin.SetOffsets(ctx, s.cluster(), admin.Group{Type: g.Type, Coordinator: ids.NoNode}, c.Name, partitions, targets)
	if admin.HasMembers(err) {
		return nil, stillActive(c.Name)
	}
	return changes, Refused("reset group", c.Name, err, "")
}
