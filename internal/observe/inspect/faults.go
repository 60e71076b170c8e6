package inspect

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
)

// FaultInForce is a fault of any process of the cluster.
type FaultInForce struct {
	// ID is unique only within the fault's process.
	ID   int        `json:"id"`
	Kind fault.Kind `json:"kind"`
	// Nodes are the nodes that the fault acts on.
	Nodes []ids.Node `json:"nodes"`
	// From are the nodes from which a cut separates Nodes. An empty list means all other nodes.
	From  []int32 `json:"from,omitempty"`
	Local bool    `json:"local"`
	Text  string  `json:"text"`
}

// describeFaults describes the faults of a process. None is marked as local, and the list is never nil.
func describeFaults(faults []fault.Fault) []FaultInForce {
	described := make([]FaultInForce, len(faults))
	for i, f := range faults {
		on := nodesActedOn(f)
		described[i] = FaultInForce{ID: f.ID, Kind: f.Kind, Nodes: on, From: f.From, Text: faultText(f, on)}
	}
	return described
}

// nodesActedOn returns the nodes that a fault acts on.
func nodesActedOn(f fault.Fault) (nodes []ids.Node) {
	if f.Broker != nil {
		return []ids.Node{ids.Node(*f.Broker)}
	}
	for _, id := range f.ActsOn {
		nodes = append(nodes, ids.Node(id))
	}
	return nodes
}

func faultText(f fault.Fault, on []ids.Node) string {
	switch {
	case f.Kind.IsRule():
		return ruleText(f, on)
	case len(f.From) > 0:
		return fmt.Sprintf("Node %d is cut off from %s.", on[0], nameAll("node", f.From))
	}
	return fmt.Sprintf("Node %d %s.", on[0], map[fault.Kind]string{
		fault.Stop:       "is stopped",
		fault.Kill:       "is killed",
		fault.Pause:      "is paused",
		fault.Cut:        "is cut off from all other nodes",
		fault.CutClients: "is cut off from clients",
		fault.Hold:       "is held back",
		fault.FillDisk:   "has a full disk",
	}[f.Kind])
}

// ruleText cuts the names short, so that all the rules of a process fit into one answer to a query.
func ruleText(rule fault.Fault, on []ids.Node) string {
	text := "All requests"
	if rule.API != "" {
		text = rule.API + " requests"
	}
	if rule.Topic != "" {
		text += fmt.Sprintf(" for topic %.100q", rule.Topic)
	}
	if rule.ClientID != "" {
		text += fmt.Sprintf(" from client %.100q", rule.ClientID)
	}
	text += " to " + nameAll("broker", on)
	switch rule.Kind {
	case fault.Error:
		return text + " fail with " + rule.Error + "."
	case fault.Delay:
		return text + " are delayed by " + time.Duration(rule.Delay).String() + "."
	default:
		return text + " lose their connection."
	}
}

// faultsInForce lists the faults of this process, and then those of each other process whose node has answered.
func (c *Cluster) faultsInForce(answered map[ids.Node]nodeStatus) []FaultInForce {
	local := c.Local()
	all := describeFaults(c.Faults())
	for i := range all {
		all[i].Local = true
	}
	for _, id := range slices.Sorted(maps.Keys(answered)) {
		if !slices.Contains(local, id) {
			all = append(all, answered[id].Faults...)
		}
	}
	return all
}

// nodesWithFault lists, in order, the nodes that have a fault of a kind.
func (r statusReport) nodesWithFault(kind fault.Kind) []ids.Node {
	var nodeIDs []ids.Node
	for _, f := range r.faults {
		if f.Kind == kind {
			nodeIDs = append(nodeIDs, f.Nodes...)
		}
	}
	slices.Sort(nodeIDs)
	return slices.Compact(nodeIDs)
}

// examineFaults names the faults that the metadata does not show, or not yet. Other faults need no report of their own:
// a stopped node is reported like any silent node, and a filled disk like any full disk.
func (d *diagnosis) examineFaults(image *metadata.Image, report statusReport) {
	cutFromClients := report.nodesWithFault(fault.CutClients)
	d.add(severityError, len(cutFromClients), "A fault has cut %s off from clients. Requests to {it|them} time out, "+
		"and no other broker takes over.", nameAll("broker", cutFromClients))

	held := report.nodesWithFault(fault.Hold)
	d.addStall(image, held, "A fault holds %s back from copying.", "broker", func(_, follower ids.Node) bool {
		return slices.Contains(held, follower)
	})

	cuts := slices.DeleteFunc(slices.Clone(report.faults), func(f FaultInForce) bool { return f.Kind != fault.Cut })
	d.addStall(image, report.nodesWithFault(fault.Cut), "A fault has cut %s off from other nodes.", "node", func(a, b ids.Node) bool {
		return slices.ContainsFunc(cuts, func(cut FaultInForce) bool { return cut.separates(a, b) || cut.separates(b, a) })
	})

	rules := slices.DeleteFunc(slices.Clone(report.faults), func(f FaultInForce) bool { return !f.Kind.IsRule() })
	d.add(severityError, len(rules), "%d fault {rule makes|rules make} the requests that {it matches|they match} fail or wait.", len(rules))
}

// separates reports whether this fault, which must be a cut, cuts one node off from another.
func (f FaultInForce) separates(node, from ids.Node) bool {
	return slices.Contains(f.Nodes, node) && (len(f.From) == 0 || slices.Contains(f.From, int32(from)))
}

// addStall reports a fault that stops some followers from copying. The problem is an error while any of those followers
// is in an ISR, and a warning otherwise.
func (d *diagnosis) addStall(image *metadata.Image, nodeIDs []ids.Node, cause, noun string, stops func(a, b ids.Node) bool) {
	if len(nodeIDs) == 0 {
		return
	}
	for p := range image.Partitions() {
		stopped := func(follower ids.Node) bool { return follower != p.Leader && stops(p.Leader, follower) }
		if p.Leader != ids.NoNode && slices.ContainsFunc(p.ISR, stopped) {
			d.add(severityError, len(nodeIDs), cause+" Writes with acks=all wait, and consumers see nothing new, "+
				"until the replicas that cannot copy have left the ISR.", nameAll(noun, nodeIDs))
			return
		}
	}
	d.add(severityWarning, len(nodeIDs), cause+" No write waits for {it|them}.", nameAll(noun, nodeIDs))
}
