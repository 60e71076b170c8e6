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

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
)

type groupsCommand struct {
	Connection
	List     listGroups     `cmd:"" help:"List the groups."`
	Describe describeGroups `cmd:"" help:"Show a group's members, offsets and lag."`
	Reset    resetGroup     `cmd:"" help:"Move the offsets of a group that has no members."`
	Delete   deleteGroup    `cmd:"" help:"Delete a group that has no members, with its offsets."`
}

func (*groupsCommand) Help() string {
	return examples("kserve groups describe billing", "kserve groups reset billing --to earliest")
}

type groupSummary struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
}

type groupDescription struct {
	groupSummary
	Members []member `json:"members"`
	groupLag

	assignor string
	// subscribed names the topics that the members subscribe to, some of them more than once.
	subscribed []string
}

type member struct {
	ID         string                 `json:"id"`
	InstanceID *string                `json:"instance_id"`
	ClientID   string                 `json:"client_id"`
	Host       string                 `json:"host"`
	Partitions []admin.TopicPartition `json:"partitions"`
}

func (s *session) groups(ctx context.Context) ([]groupSummary, error) {
	listed, err := s.kadm.ListGroups(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the groups: %w", err)
	}
	groups := []groupSummary{}
	for _, g := range listed.Sorted() {
		groups = append(groups, groupSummary{g.Group, cmp.Or(strings.ToLower(g.GroupType), "classic"), g.State, g.Coordinator})
	}
	return groups, nil
}

// noteMissingGroups says so if a list of groups may be short. Each broker lists the groups that it
// coordinates, so none reports those that have no coordinator.
func (s *session) noteMissingGroups(ctx context.Context) {
	t, err := s.topic(ctx, metadata.OffsetsTopic)
	if err != nil {
		return // No group has made the topic yet, or the ACLs hide it.
	}
	if i := slices.IndexFunc(t.Partitions, admin.Partition.Offline); i >= 0 {
		s.note(fmt.Sprintf("Groups may be missing, as %s has no leader: see kserve health.", t.Partitions[i].TopicPartition))
	}
}

func groupTable(groups ...groupSummary) string {
	rows := newTable("GROUP", "TYPE", "STATE", "COORDINATOR")
	for _, g := range groups {
		rows.add(g.Name, g.Type, g.State, number(g.Coordinator))
	}
	return rows.String()
}

// group describes a group of either protocol, without its offsets.
func (s *session) group(ctx context.Context, name string) (groupDescription, error) {
	d := groupDescription{Members: []member{}}
	classic, err := s.kadm.DescribeGroups(ctx, name)
	g := classic[name]
	if err = cmp.Or(err, g.Err); err == nil && g.State != "Dead" {
		d.groupSummary = groupSummary{name, "classic", g.State, g.Coordinator.NodeID}
		d.assignor = g.Protocol
		for _, m := range g.Members {
			if subscription, ok := m.Join.AsConsumer(); ok {
				d.subscribed = append(d.subscribed, subscription.Topics...)
			}
			var assigned kadm.TopicsSet
			if assignment, ok := m.Assigned.AsConsumer(); ok {
				for _, t := range assignment.Topics {
					assigned.Add(t.Topic, t.Partitions...)
				}
			}
			d.Members = append(d.Members, member{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, flatten(assigned)})
		}
		return d, nil
	} else if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return d, refused("describe group", name, err, g.ErrMessage)
	}
	// The coordinator has just answered, so short of a timeout, a failure means that it is older
	// than the consumer protocol.
	modern, _ := s.kadm.DescribeConsumerGroups(ctx, name)
	found, ok := modern[name]
	if !ok || found.Err != nil {
		return d, cmp.Or(ctx.Err(), error(missing{"group", name}))
	}
	d.groupSummary = groupSummary{name, "consumer", found.State, found.Coordinator.NodeID}
	d.assignor = found.AssignorName
	for _, m := range found.Members {
		// The target assignment shows what a pattern has matched.
		d.subscribed = append(d.subscribed, m.SubscribedTopics...)
		d.subscribed = append(d.subscribed, m.TargetAssignment.Topics()...)
		d.Members = append(d.Members, member{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, flatten(m.Assignment)})
	}
	return d, nil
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

func (*listGroups) run(ctx context.Context, s *session) error {
	groups, err := s.groups(ctx)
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

func (c *describeGroups) run(ctx context.Context, s *session) error {
	l, err := s.layout(ctx)
	if err != nil {
		return err
	}
	groups := []groupSummary{{Name: OrZero(c.Name)}}
	if c.Name == nil {
		groups, err = s.groups(ctx)
		if err != nil {
			return err
		}
		s.noteMissingGroups(ctx)
	}
	descriptions, texts := []groupDescription{}, []string{}
	for _, g := range groups {
		d, err := s.group(ctx, g.Name)
		if c.Name == nil && isMissing(err) {
			continue // it has just been deleted, or is no consumer group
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

// owners returns the member that each partition is assigned to.
func (d *groupDescription) owners() map[admin.TopicPartition]member {
	owners := make(map[admin.TopicPartition]member)
	for _, m := range d.Members {
		for _, id := range m.Partitions {
			owners[id] = m
		}
	}
	return owners
}

func (d *groupDescription) text() string {
	text := groupTable(d.groupSummary)
	if len(d.Members) > 0 {
		members := newTable("MEMBER", "CLIENT", "HOST", "PARTITIONS")
		for _, m := range d.Members {
			members.add(m.ID, m.ClientID, m.Host, number(len(m.Partitions)))
		}
		text += "\n" + members.String()
	}
	if len(d.Offsets) == 0 {
		return text + "\nThe lag is not known, as the group has no offset, assignment or subscription.\n"
	}
	return text + "\n" + d.offsetTable() + "\n" + d.lagSummary()
}

type deleteGroup struct {
	Name string `arg:"" help:"The group."`
}

func (*deleteGroup) Help() string { return examples("kserve groups delete billing") }

func stillActive(group string) error {
	return fmt.Errorf("group %q has members: stop its consumers first; kserve groups describe lists them", group)
}

func (c *deleteGroup) run(ctx context.Context, s *session) error {
	resp, err := s.kadm.DeleteGroup(ctx, c.Name)
	err = cmp.Or(err, resp.Err)
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
		return missing{"group", c.Name}
	case errors.Is(err, kerr.NonEmptyGroup):
		return stillActive(c.Name)
	case err != nil:
		return refused("delete group", c.Name, err, resp.ErrMessage)
	}
	return show(s, deletion{c.Name, true}, fmt.Sprintf("Deleted group %s.\n", printable(c.Name)))
}
