package inspect

import (
	"cmp"
	"context"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/internal/observe/lag"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// GroupList is a page of groups, in the order of their names.
type GroupList struct {
	Total int `json:"total"`
	// Incomplete says that groups may be left out: a coordinator is missing, silent or still loading, or
	// this process has no link with a controller and so cannot know the coordinators.
	Incomplete bool           `json:"incomplete"`
	Groups     []GroupSummary `json:"groups"`
}

// GroupSummary is a group in brief.
type GroupSummary struct {
	Name string `json:"name"`
	// State is spelled as in "Stable" or "Empty".
	State string `json:"state"`
	// Type is "classic", "consumer", "share" or "streams".
	Type string `json:"type"`
	// ProtocolType is "consumer", "connect" or the like, or empty if the group has only ever committed.
	ProtocolType string   `json:"protocol_type"`
	Coordinator  ids.Node `json:"coordinator"`
	MemberCount  int      `json:"member_count"`
	Backlog
}

// Backlog is how far a group is behind in all its topics. The figures are nil if the coordinator has not answered.
type Backlog struct {
	// TopicCount counts the topics in which the group has an offset, an assignment or a subscription.
	TopicCount *int `json:"topic_count"`
	// Lag is the sum over all their partitions. It is nil if there are none, or if no leader has answered.
	Lag *int64 `json:"lag"`
	// LagPartial says that Lag and OutOfRangeCount leave out partitions, because a broker has not answered.
	LagPartial bool `json:"lag_partial"`
	// UncommittedCount counts the partitions without a committed offset.
	UncommittedCount *int `json:"uncommitted_count"`
	// OutOfRangeCount counts those whose offset is outside the log. It is nil if no leader has answered.
	OutOfRangeCount *int `json:"out_of_range_count"`
}

func backlogOf(topics int, total lag.Total) Backlog {
	b := Backlog{TopicCount: &topics, Lag: total.Lag(), LagPartial: total.Partial(), UncommittedCount: &total.Uncommitted}
	if total.Answered > 0 || !total.Partial() {
		b.OutOfRangeCount = &total.OutOfRange
	}
	return b
}

func summaryOf(g group.Summary, at ids.Node) GroupSummary {
	return GroupSummary{Name: g.ID, State: g.State, Type: g.Type, ProtocolType: g.ProtocolType, Coordinator: at, MemberCount: g.MemberCount}
}

// groupsQuestion asks for the first groups by name, from some name on.
type groupsQuestion struct {
	// Shards are those that the broker leads according to the asker. A broker that is cut off may believe that it leads more.
	Shards       []coordinator.Shard
	Search, From string
	Limit        int
}

type groupListing struct {
	Groups []group.Summary
	// Total counts all groups that match, including those before From and beyond Limit.
	Total int
	// Next is the name to go on from, if the answer had no room for all that was asked.
	Next    string
	Loading bool
}

var groupsQuery = query.Query[groupsQuestion, groupListing]{Name: "groups", Answer: listGroups}

func listGroups(_ context.Context, n *query.Node, q groupsQuestion) (groupListing, error) {
	all, loaded := n.Groups.Summaries()
	all = slices.DeleteFunc(all, func(g group.Summary) bool {
		return !matches(g.ID, q.Search) || !slices.Contains(q.Shards, n.Groups.ShardOf(g.ID))
	})
	r := groupListing{Total: len(all)}
	r.Loading = slices.ContainsFunc(q.Shards, func(s coordinator.Shard) bool { return !slices.Contains(loaded, s) })
	all = slices.DeleteFunc(all, func(g group.Summary) bool { return g.ID < q.From })
	slices.SortFunc(all, func(a, b group.Summary) int { return cmp.Compare(a.ID, b.ID) })
	r.Groups = all[:min(q.Limit, len(all))]
	room := quorum.MaxQueryBytes / 2
	for i, g := range r.Groups {
		const fixed, escaped = 128, len(`\u0000`) // what JSON makes of a summary, and at worst of a byte
		room -= fixed + escaped*(len(g.ID)+len(g.ProtocolType))
		if room < 0 {
			r.Groups, r.Next = r.Groups[:i], g.ID
			break
		}
	}
	return r, nil
}

// groupsOn asks a broker for its groups, in as many queries as it takes to reach the question's limit.
func (c *Cluster) groupsOn(ctx context.Context, broker ids.Node, q groupsQuestion) (groupListing, error) {
	var groups []group.Summary
	for {
		r, err := groupsQuery.Ask(ctx, c, broker, q)
		groups = append(groups, r.Groups...)
		if err != nil || r.Next == "" {
			r.Groups = groups
			return r, err
		}
		q.From, q.Limit = r.Next, q.Limit-len(r.Groups)
	}
}

// Groups lists the groups whose names hold what is searched for.
func (c *Cluster) Groups(ctx context.Context, search string, page Page) (list GroupList) {
	list.Incomplete = !c.followsController()
	questions := map[ids.Node]groupsQuestion{}
	if t := c.Metadata().TopicNamed(metadata.OffsetsTopic); t != nil {
		for p := range t.Partitions() {
			if p.Leader == ids.NoNode {
				list.Incomplete = true
				continue
			}
			shards := questions[p.Leader].Shards
			shards = append(shards, coordinator.Shard(p.ID.Index))
			questions[p.Leader] = groupsQuestion{Shards: shards, Search: search, Limit: page.Offset + page.Limit}
		}
	}
	limited, cancel := context.WithTimeout(ctx, query.Timeout)
	defer cancel()
	rosters := query.InParallel(questions, func(id ids.Node, q groupsQuestion) (groupListing, error) { return c.groupsOn(limited, id, q) })
	var all []GroupSummary
	for id := range questions {
		r, answered := rosters[id]
		list.Total += r.Total
		list.Incomplete = list.Incomplete || r.Loading || !answered
		for _, g := range r.Groups {
			all = append(all, summaryOf(g, id))
		}
	}
	slices.SortFunc(all, func(a, b GroupSummary) int { return cmp.Compare(a.Name, b.Name) })
	list.Groups = pageOf(all, page)
	c.addBacklogs(ctx, list.Groups)
	return list
}

// followsController reports whether a local node has a link with the controller. Without one, the metadata may be old.
func (c *Cluster) followsController() bool {
	return slices.ContainsFunc(query.AwakeNodes(c), func(n *query.Node) bool {
		status, _ := n.Quorum.Status()
		return n.Quorum.Linked(status.Leader)
	})
}

// backlogQuery has one answer for each group, in order. The answer is nil for a group that the broker does not coordinate.
var backlogQuery = query.FanOut[[]string, []*Backlog]{Name: "backlogs", Run: measureBacklogs}

func measureBacklogs(ctx context.Context, c query.Process, n *query.Node, names []string) ([]*Backlog, error) {
	groups, bounds := progressOf(ctx, c, n, names)
	backlogs := make([]*Backlog, len(names))
	for i, name := range names {
		if g, ok := groups[name]; ok {
			backlogs[i] = new(backlogOf(len(g.Topics), bounds.total(g, g.Topics...)))
		}
	}
	return backlogs, nil
}

func (c *Cluster) addBacklogs(ctx context.Context, groups []GroupSummary) {
	names := map[ids.Node][]string{}
	for _, g := range groups {
		names[g.Coordinator] = append(names[g.Coordinator], g.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, query.FanOutTimeout)
	defer cancel()
	answers := query.InParallel(names, func(id ids.Node, names []string) ([]*Backlog, error) {
		return backlogQuery.From(c).Ask(ctx, c, id, names)
	})
	for i := range groups {
		g := &groups[i]
		g.Backlog = Backlog{LagPartial: true}
		rest := answers[g.Coordinator]
		if len(rest) == 0 {
			continue
		}
		if rest[0] != nil {
			g.Backlog = *rest[0]
		}
		answers[g.Coordinator] = rest[1:]
	}
}
