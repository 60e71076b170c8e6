package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
)

type groupsCommand struct {
	Connection
	List     listGroups     `cmd:"" help:"List the groups."`
	Describe describeGroups `cmd:"" help:"Show a group's members, offsets and lag."`
	Reset    ResetGroup     `cmd:"" help:"Move the offsets of a group that has no members."`
	Delete   deleteGroup    `cmd:"" help:"Delete a group that has no members, with its offsets."`
}

func (*groupsCommand) Help() string {
	return examples("kserve groups describe billing", "kserve groups reset billing --to earliest")
}

// GroupSummary is a group as a list shows it.
type GroupSummary struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
}

// GroupDescription is a group with its members and, once addLag has run, its offsets.
type GroupDescription struct {
	GroupSummary
	Members []Member `json:"members"`
	// Tasks is set only for a streams group.
	Tasks []memberTasks `json:"tasks,omitempty"`
	groupLag

	Assignor string `json:"-"`
	// subscribed names the topics that the members subscribe to, some of them more than once.
	subscribed []string
}

// Member is a member of a group, with the partitions that are assigned to it.
type Member struct {
	ID         string                 `json:"id"`
	InstanceID *string                `json:"instance_id"`
	ClientID   string                 `json:"client_id"`
	Host       string                 `json:"host"`
	Partitions []admin.TopicPartition `json:"partitions"`
}

// Groups lists the groups by name.
func (s *Session) Groups(ctx context.Context) ([]GroupSummary, error) {
	listed, err := s.Kadm.ListGroups(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the groups: %w", err)
	}
	groups := []GroupSummary{}
	for _, g := range listed.Sorted() {
		groups = append(groups, GroupSummary{g.Group, cmp.Or(strings.ToLower(g.GroupType), "classic"), g.State, g.Coordinator})
	}
	return groups, nil
}

// noteMissingGroups says so if a list of groups may be short. Each broker lists the groups that it
// coordinates, so none reports those that have no coordinator.
func (s *Session) noteMissingGroups(ctx context.Context) {
	t, err := s.Topic(ctx, metadata.OffsetsTopic)
	if err != nil {
		return // No group has made the topic yet, or the ACLs hide it.
	}
	if i := slices.IndexFunc(t.Partitions, admin.Partition.Offline); i >= 0 {
		s.Note(fmt.Sprintf("Groups may be missing, as %s has no leader: see kserve health.", t.Partitions[i].TopicPartition))
	}
}

func groupTable(groups ...GroupSummary) string {
	rows := NewTable("GROUP", "TYPE", "STATE", "COORDINATOR")
	for _, g := range groups {
		rows.Add(g.Name, g.Type, g.State, Number(g.Coordinator))
	}
	return rows.String()
}

func flatten(set kadm.TopicsSet) []admin.TopicPartition {
	ids := []admin.TopicPartition{}
	set.Each(func(topic string, partition int32) {
		ids = append(ids, admin.TopicPartition{Topic: topic, Partition: partition})
	})
	slices.SortFunc(ids, admin.TopicPartition.Compare)
	return ids
}

type listGroups struct{}

func (*listGroups) Help() string { return examples("kserve groups list") }

func (*listGroups) run(ctx context.Context, s *Session) error {
	groups, err := s.Groups(ctx)
	if err != nil {
		return err
	}
	s.noteMissingGroups(ctx)
	return show(s, groups, groupTable(groups...))
}

type describeGroups struct {
	Name *string `arg:"" optional:"" help:"The group (default: all)."`
}

func (*describeGroups) Help() string {
	return examples("kserve groups describe billing", "kserve groups describe --json")
}

func (c *describeGroups) run(ctx context.Context, s *Session) error {
	l, err := s.Layout(ctx)
	if err != nil {
		return err
	}
	groups := []GroupSummary{{Name: OrZero(c.Name)}}
	if c.Name == nil {
		groups, err = s.Groups(ctx)
		if err != nil {
			return err
		}
		s.noteMissingGroups(ctx)
	}
	descriptions, texts := []GroupDescription{}, []string{}
	for _, g := range groups {
		d, err := s.Group(ctx, g.Name)
		if c.Name == nil && IsMissing(err) {
			continue // The group has just been deleted.
		} else if err != nil {
			return err
		}
		if err := d.addLag(ctx, s, l); err != nil {
			return err
		}
		descriptions = append(descriptions, d)
		texts = append(texts, d.text())
	}
	return show(s, descriptions, strings.Join(texts, "\n"))
}

// Owners returns the member that each partition is assigned to.
func (d *GroupDescription) Owners() map[admin.TopicPartition]Member {
	owners := make(map[admin.TopicPartition]Member)
	for _, m := range d.Members {
		for _, id := range m.Partitions {
			owners[id] = m
		}
	}
	return owners
}

func (d *GroupDescription) text() string {
	text := groupTable(d.GroupSummary)
	if len(d.Members) > 0 {
		members := NewTable("MEMBER", "CLIENT", "HOST", "PARTITIONS")
		for _, m := range d.Members {
			members.Add(m.ID, m.ClientID, m.Host, Number(len(m.Partitions)))
		}
		text += "\n" + members.String()
	}
	if len(d.Tasks) > 0 {
		text += "\n" + taskTable(d.Tasks)
	}
	if len(d.Offsets) == 0 {
		return text + "\nThe lag is not known, as the group has no offset, assignment or subscription.\n"
	}
	return text + "\n" + d.offsetTable(wordsFor(d.Type)) + "\n" + d.lagSummary(wordsFor(d.Type))
}

type deleteGroup struct {
	Name string `arg:"" help:"The group."`
}

func (*deleteGroup) Help() string { return examples("kserve groups delete billing") }

func stillActive(group string) error {
	return fmt.Errorf("group %q has members: stop its consumers first; kserve groups describe lists them", group)
}

func (c *deleteGroup) run(ctx context.Context, s *Session) error {
	if err := s.DeleteGroup(ctx, c.Name); err != nil {
		return err
	}
	return show(s, deletion{c.Name, true}, fmt.Sprintf("Deleted group %s.\n", visible.Line(c.Name)))
}

// DeleteGroup deletes a group that has no members, with its offsets.
func (s *Session) DeleteGroup(ctx context.Context, name string) error {
	resp, err := s.Kadm.DeleteGroup(ctx, name)
	err = cmp.Or(err, resp.Err)
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
		return notFoundError{"group", name}
	case errors.Is(err, kerr.NonEmptyGroup):
		return stillActive(name)
	}
	return Refused("delete group", name, err, resp.ErrMessage)
}
