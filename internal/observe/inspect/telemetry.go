package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/telemetry"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// InstanceList is a page of the client instances that have pushed metrics (KIP-714).
type InstanceList struct {
	// Subscriptions holds the names of the cluster's subscriptions. Without one, no client pushes.
	Subscriptions []string `json:"subscriptions"`
	Total         int      `json:"total"`
	// Gaps names the brokers whose instances are missing, in whole or in part.
	Gaps      []ClientGap `json:"gaps"`
	Instances []Instance  `json:"instances"`
}

// Instance is a client instance, as the broker that had its latest push knows it.
type Instance struct {
	telemetry.Summary
	Broker ids.Node `json:"broker"`
	// Series counts its metrics.
	Series int `json:"series"`
}

// InstanceMetrics is a page of one instance's metrics.
type InstanceMetrics struct {
	Instance Instance           `json:"instance"`
	Total    int                `json:"total"`
	Metrics  []telemetry.Metric `json:"metrics"`
}

type brokerInstances struct {
	Instances []Instance
	Cut       bool
}

var instancesQuery = query.Query[string, brokerInstances]{
	Name: "client-instances",
	Answer: func(_ context.Context, n *query.Node, search string) (answer brokerInstances, _ error) {
		for _, r := range n.Telemetry.Reports(time.Now()) {
			if anyMatches(search, r.Labels, r.Instance, r.ClientID, r.Host, r.Principal, r.Software) {
				answer.Instances = append(answer.Instances, instanceOf(n, r))
			}
		}
		slices.SortFunc(answer.Instances, compareInstances)
		answer.Instances, answer.Cut = firstThatFit(answer.Instances)
		return answer, nil
	},
}

type metricsQuestion struct {
	Instance, Search string
	Page             Page
}

// instanceMetricsQuery is answered with nil by a broker that does not know the instance.
var instanceMetricsQuery = query.Query[metricsQuestion, *InstanceMetrics]{
	Name: "client-metrics",
	Answer: func(_ context.Context, n *query.Node, q metricsQuestion) (*InstanceMetrics, error) {
		reports := n.Telemetry.Reports(time.Now())
		i := slices.IndexFunc(reports, func(r *telemetry.Report) bool { return r.Instance == q.Instance })
		if i < 0 {
			return nil, nil
		}
		found := slices.DeleteFunc(slices.Clone(reports[i].Metrics), func(m telemetry.Metric) bool {
			return !anyMatches(q.Search, m.Labels, m.Name)
		})
		return &InstanceMetrics{Instance: instanceOf(n, reports[i]), Total: len(found), Metrics: pageOf(found, q.Page)}, nil
	},
}

func instanceOf(n *query.Node, r *telemetry.Report) Instance {
	return Instance{Summary: r.Summary, Broker: n.Config.ID, Series: len(r.Metrics)}
}

// anyMatches reports whether one of some names, or the value of a label, holds what is searched for.
func anyMatches(search string, labels []telemetry.Label, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return matches(name, search) }) ||
		slices.ContainsFunc(labels, func(l telemetry.Label) bool { return matches(l.Value, search) })
}

func compareInstances(a, b Instance) int {
	return cmp.Or(cmp.Compare(a.ClientID, b.ClientID), cmp.Compare(a.Instance, b.Instance))
}

// Instances lists the client instances whose id, client id, host, principal, software or labels hold what is searched for.
func (c *Cluster) Instances(ctx context.Context, search string, page Page) InstanceList {
	image := c.Metadata()
	answers := instancesQuery.AskAll(ctx, c, query.EveryBroker(image, search))
	list := InstanceList{Subscriptions: slices.AppendSeq([]string{}, image.Subscriptions.Names()), Gaps: []ClientGap{}}
	latest := map[string]Instance{}
	for _, b := range image.Brokers() {
		answer, answered := answers[b.ID]
		switch {
		case !answered:
			list.Gaps = append(list.Gaps, ClientGap{Broker: b.ID, Reason: GapNoAnswer})
		case answer.Cut:
			list.Gaps = append(list.Gaps, ClientGap{Broker: b.ID, Reason: GapTooMany})
		}
		for _, i := range answer.Instances {
			if i.LastPush.After(latest[i.Instance].LastPush) {
				latest[i.Instance] = i
			}
		}
	}
	list.Total = len(latest)
	list.Instances = pageOf(slices.SortedFunc(maps.Values(latest), compareInstances), page)
	return list
}

// InstanceMetrics lists those of an instance's metrics whose name or labels hold what is searched for.
func (c *Cluster) InstanceMetrics(ctx context.Context, instance, search string, page Page) (latest *InstanceMetrics, _ error) {
	questions := query.EveryBroker(c.Metadata(), metricsQuestion{instance, search, page})
	answers := instanceMetricsQuery.AskAll(ctx, c, questions)
	for _, answer := range answers {
		if answer != nil && (latest == nil || answer.Instance.LastPush.After(latest.Instance.LastPush)) {
			latest = answer
		}
	}
	if latest == nil && len(answers) < len(questions) {
		return nil, apierr.Errorf(apierr.ErrConflict, "no broker that answers has metrics of the client instance %.40q: "+
			"try again when all brokers are back", instance)
	}
	if latest == nil {
		return nil, apierr.Errorf(apierr.ErrNotFound, "no broker has metrics of the client instance %.40q: "+
			"it has pushed none, or has been forgotten", instance)
	}
	return latest, nil
}
