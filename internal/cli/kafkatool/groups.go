package kafkatool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/cli"
)

// groupsCall holds the flags of kafka-consumer-groups.
type groupsCall struct {
	*call
	groups, topics *[]string
	state          *string
	offset, shift  *int64
}

func groupsTool(l *call) error {
	l.declareConnectionFlags()
	g := groupsCall{
		call:   l,
		groups: l.repeated("A group.", "group"),
		offset: l.number("to-offset", 0, 0, math.MaxInt64, "Reset to this offset."),
		shift:  l.number("shift-by", 0, math.MinInt64, math.MaxInt64, "Move by this many records, forward or back."),
		topics: l.repeated("A topic, or some of its partitions as NAME:0,1.", "topic"),
		state:  l.optional("state", "", "Show the state. With --list, only groups in these states, if any are given."),
	}
	l.Bool("all-groups", false, "Take every group.")
	l.Bool("members", false, "Describe the members.")
	l.Bool("offsets", false, "Describe the offsets, which is the default.")
	millis := l.number("timeout", 0, 0, math.MaxInt32, "How many milliseconds to wait for the cluster.")
	g.declareReset()
	action, err := l.action(map[string]string{
		"list": "state", "describe": "group all-groups members offsets state", "delete": "group all-groups",
		"reset-offsets": "group all-groups topic all-topics execute dry-run " + resetTargets, "delete-offsets": "group topic",
	})
	if err == nil && action != "list" {
		_, err = l.oneOf("group", "all-groups")
	}
	if err != nil {
		return err
	}
	work := map[string]cli.Job{
		"list": g.list, "describe": g.each(g.describe), "delete": g.each(g.delete), "delete-offsets": g.each(g.deleteOffsets),
	}[action]
	switch {
	case len(l.given("members", "offsets", "state")) > 1 || action == "describe" && *g.state != "":
		return errors.New("--describe takes one of --members, --offsets, --state, without a value")
	case action == "delete-offsets" && !l.has("topic"):
		return errors.New("--delete-offsets needs --topic")
	case action == "reset-offsets":
		work, err = g.reset()
		if err != nil {
			return err
		}
	}
	c, err := l.connection(nil)
	if err != nil {
		return err
	}
	c.Timeout = cmp.Or(time.Duration(*millis)*time.Millisecond, c.Timeout)
	return c.RunWithTimeout(l.Streams, work)
}

// spaced lays a table out with the wide columns of Kafka's tools.
func spaced(t cli.Table) string { return t.Aligned(16) }

// isConsumerGroup reports whether kafka-consumer-groups deals with a group. Kafka has other tools for the other types.
func isConsumerGroup(g cli.GroupSummary) bool { return g.Type == "classic" || g.Type == "consumer" }

func consumerGroups(ctx context.Context, s *cli.Session) ([]cli.GroupSummary, error) {
	groups, err := s.Groups(ctx)
	return slices.DeleteFunc(groups, func(g cli.GroupSummary) bool { return !isConsumerGroup(g) }), err
}

func groupNames(ctx context.Context, s *cli.Session) (names []string, _ error) {
	groups, err := consumerGroups(ctx, s)
	for _, g := range groups {
		names = append(names, g.Name)
	}
	return names, err
}

// each returns a job that works on the named groups, or else on all. It goes on after a group that fails.
func (g groupsCall) each(work func(ctx context.Context, s *cli.Session, group string) error) cli.Job {
	return func(ctx context.Context, s *cli.Session) (failures error) {
		names := *g.groups
		if len(names) == 0 {
			names, failures = groupNames(ctx, s)
		}
		for _, name := range names {
			failures = errors.Join(failures, work(ctx, s, name))
		}
		return failures
	}
}

func (g groupsCall) list(ctx context.Context, s *cli.Session) error {
	groups, err := consumerGroups(ctx, s)
	if err != nil {
		return err
	}
	states, rows := cli.SplitList(strings.ToLower(*g.state)), cli.NewTable("GROUP", "STATE")
	for _, group := range groups {
		if !g.has("state") {
			fmt.Fprintln(s.Out, visible.Line(group.Name))
		} else if len(states) == 0 || slices.Contains(states, strings.ToLower(group.State)) {
			rows.Add(group.Name, group.State)
		}
	}
	if g.has("state") {
		fmt.Fprint(s.Out, spaced(rows))
	}
	return nil
}

func (g groupsCall) describe(ctx context.Context, s *cli.Session, name string) error {
	d, err := s.Group(ctx, name)
	if err != nil {
		return err
	}
	if !isConsumerGroup(d.GroupSummary) {
		return fmt.Errorf("group %q is a %s group: use kserve groups describe", name, d.Type)
	}
	l, err := s.Layout(ctx)
	if err != nil {
		return err
	}
	if len(d.Members) == 0 {
		fmt.Fprintf(s.Err, "\nConsumer group '%s' has no active members.\n", visible.Line(name))
	}
	var rows cli.Table
	switch {
	case g.has("state"):
		var coordinator string
		if i := slices.IndexFunc(l.Brokers, func(b admin.Broker) bool { return b.ID == d.Coordinator }); i >= 0 {
			coordinator = l.Brokers[i].Address
		}
		rows = cli.NewTable("GROUP", "COORDINATOR (ID)", "ASSIGNMENT-STRATEGY", "STATE", "#MEMBERS")
		rows.Add(name, fmt.Sprintf("%s  (%d)", coordinator, d.Coordinator), d.Assignor, d.State, cli.Number(len(d.Members)))
	case g.has("members"):
		rows = cli.NewTable("GROUP", "CONSUMER-ID", "HOST", "CLIENT-ID", "#PARTITIONS")
		for _, m := range d.Members {
			rows.Add(name, m.ID, m.Host, m.ClientID, cli.Number(len(m.Partitions)))
		}
	default:
		rows, err = offsetRows(ctx, s, d, l)
		if err != nil {
			return err
		}
	}
	if len(rows) > 1 {
		_, err = fmt.Fprint(s.Out, "\n", spaced(rows))
	}
	return err
}

func (groupsCall) delete(ctx context.Context, s *cli.Session, name string) error {
	err := s.DeleteGroup(ctx, name)
	if err == nil {
		_, err = fmt.Fprintf(s.Out, "Deletion of requested consumer groups ('%s') was successful.\n", visible.Line(name))
	}
	return err
}
