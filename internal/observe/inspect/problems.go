package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/fault"
)

// maxNamed is how many nodes or topics a problem names before it counts the rest. Each kind of
// problem is reported once, so there are never more than two dozen problems.
const maxNamed = 4

// Severity is "error" if clients fail or wait, and "warning" if the cluster has only lost redundancy.
type Severity string

const (
	severityError   Severity = "error"
	severityWarning Severity = "warning"
)

// Problem is something that is wrong with the cluster.
type Problem struct {
	Severity Severity `json:"severity"`
	Text     string   `json:"text"`

	disks []ids.Node // the nodes whose disks the problem is about
}

// HealthProblem is a Problem as kserve health receives it.
type HealthProblem struct {
	Problem
	// Disks lists the nodes whose disks the problem is about, so that the command does not report one disk twice.
	Disks []ids.Node `json:"disks,omitempty"`
}

// IsError reports whether clients fail or wait.
func (p Problem) IsError() bool { return p.Severity == severityError }

// diagnosis collects problems.
type diagnosis []Problem

// add reports a problem that concerns count things, unless count is 0. In the format, {one|many} stands for its
// first word if count is 1, and for its second otherwise.
func (d *diagnosis) add(severity Severity, count int, format string, args ...any) {
	if count == 0 {
		return
	}
	parts := strings.Split(format, "{")
	for i, part := range parts[1:] {
		choice, rest, _ := strings.Cut(part, "}")
		word, many, _ := strings.Cut(choice, "|")
		if count > 1 {
			word = many
		}
		parts[i+1] = word + rest
	}
	*d = append(*d, Problem{Severity: severity, Text: fmt.Sprintf(strings.Join(parts, ""), args...)})
}

// problemsOf lists errors before warnings, and causes before their effects.
func problemsOf(image *metadata.Image, report statusReport) []Problem {
	d := diagnosis{}
	d.examineFaults(image, report)
	d.examineDisks(image, report)
	d.examineDamage(report)
	if report.outOfTouch != nil {
		// The others' silence is no evidence against them, and the metadata may be old.
		d.add(severityError, 1, "This node cannot see the others: either it is cut off from them, or they are down. "+
			"It has no controller, and what is shown here may be out of date.")
	} else {
		d.examineQuorum(report)
		d.examineBrokers(image, report)
		d.examinePartitions(image)
		d.examineAwaited(image)
	}
	d.examineTier(report)
	d.examineSetAside(report)
	slices.SortStableFunc(d, func(a, b Problem) int { return cmp.Compare(a.Severity, b.Severity) })
	return d
}

// ProblemsForHealth lists the problems that kserve health cannot find through Kafka's requests, and the warnings
// that the command does not look for itself.
func (c *Cluster) ProblemsForHealth(ctx context.Context) []HealthProblem {
	report := c.askStatus(ctx, c.Metadata())
	image := c.Metadata()
	d := diagnosis{}
	d.examineQuorum(report)
	d.examineBrokers(image, report)
	d.examinePartitions(image)
	d = slices.DeleteFunc(d, Problem.IsError)
	d.examineFaults(image, report)
	d.examineDisks(image, report)
	d.examineDamage(report)
	for _, f := range report.faults[:min(len(report.faults), maxNamed)] {
		d.add(severityWarning, 1, "Fault %d is in force: %s", f.ID, f.Text)
	}
	unnamed := max(0, len(report.faults)-maxNamed)
	d.add(severityWarning, unnamed, "%d more {fault is|faults are} in force.", unnamed)
	problems := []HealthProblem{}
	for _, p := range d {
		problems = append(problems, HealthProblem{p, p.disks})
	}
	return problems
}

// examineDisks goes by each node's own answer, or else by what the node has last told the controller. A disk that a fault
// has filled counts as full before any write has failed. A bad disk is an error if its broker still leads a partition, or if
// its node is only a controller. Otherwise it is a warning.
func (d *diagnosis) examineDisks(image *metadata.Image, report statusReport) {
	disks := map[ids.Node]vfs.Condition{}
	for _, b := range image.Brokers() {
		if b.Live() {
			disks[b.ID] = b.Disk
		}
	}
	for id, s := range report.answered {
		disks[id] = s.Disk
	}
	filled := report.nodesWithFault(fault.FillDisk)
	in := func(c vfs.Condition) []ids.Node {
		unlike := func(id ids.Node) bool { return disks[id] != c || slices.Contains(filled, id) }
		return slices.DeleteFunc(slices.Sorted(maps.Keys(disks)), unlike)
	}
	about := func(nodeIDs []ids.Node, c vfs.Condition, remedy string) {
		severity, effect := severityWarning, "Other brokers lead in {its|their} place."
		if slices.ContainsFunc(nodeIDs, func(id ids.Node) bool { return image.Load(id).Leads > 0 }) {
			severity, effect = severityError, "Writes fail where no in-sync replica can take over."
		} else if slices.ContainsFunc(nodeIDs, func(id ids.Node) bool { return image.Broker(id) == nil }) {
			severity, effect = severityError, "Changes to the metadata may fail."
		}
		d.add(severity, len(nodeIDs), "The {disk|disks} of {node|nodes} %s {is|are} %v. "+effect+" "+remedy, enumerate(nodeIDs), c)
		if len(nodeIDs) > 0 {
			(*d)[len(*d)-1].disks = nodeIDs
		}
	}
	about(filled, vfs.Full, "A fault has filled {it|them}: heal that.")
	about(in(vfs.Full), vfs.Full, "Delete topics or records, or grow the file system.")
	about(in(vfs.Failing), vfs.Failing, "Check the {device|devices}.")
	about(in(vfs.Stalled), vfs.Stalled, "Check the {device|devices}.")
}

func (d *diagnosis) examineQuorum(report statusReport) {
	const frozen = " Until there is one, topics cannot be changed, no failed leader is replaced, " +
		"and what is shown here may be out of date."
	var (
		silent   = slices.DeleteFunc(slices.Clone(report.voters), report.reached)
		absent   = slices.DeleteFunc(slices.Clone(report.voters), report.follows)
		majority = len(report.voters)/2 + 1
	)
	switch spare := len(report.voters) - len(absent) - majority; {
	case len(report.voters) == 0:
		d.add(severityError, 1, "This node has not found its quorum: none of its bootstrap servers has told it the voters.")
	case report.leader == quorum.NoLeader && len(report.voters)-len(silent) < majority:
		d.add(severityError, len(silent), "The cluster has no controller: electing one takes %d of %d voters, "+
			"and {node|nodes} %s {does|do} not answer."+frozen,
			majority, len(report.voters), enumerate(silent))
	case report.leader == quorum.NoLeader:
		d.add(severityError, 1, "The cluster has no controller: the voters are electing one, or cannot reach each other."+frozen)
	case spare < 0:
		d.add(severityError, len(absent), "{Voter|Voters} %s {is|are} out of touch with the metadata quorum, which leaves it no majority: "+
			"topics cannot be changed, and no failed leader is replaced.", enumerate(absent))
	case spare == 0:
		d.add(severityWarning, len(absent), "{Voter|Voters} %s {is|are} out of touch with the metadata quorum. "+
			"If one more voter fails, the cluster will have no controller.", enumerate(absent))
	default:
		d.add(severityWarning, len(absent), "{Voter|Voters} %s {is|are} out of touch with the metadata quorum, "+
			"which can spare only %d more.", enumerate(absent), spare)
	}
}

func (d *diagnosis) examineBrokers(image *metadata.Image, report statusReport) {
	var silent, unlinked []ids.Node
	byState := map[metadata.BrokerState][]ids.Node{}
	for _, b := range image.Brokers() {
		byState[b.State] = append(byState[b.State], b.ID)
		switch {
		case !b.IsActive() || b.Disk == vfs.Stalled:
		case !report.reached(b.ID):
			silent = append(silent, b.ID)
		case report.leader != quorum.NoLeader && !report.follows(b.ID):
			unlinked = append(unlinked, b.ID)
		}
	}
	if len(byState[metadata.Active]) == 0 {
		d.add(severityError, 1, "No broker is active, so clients can neither write nor read.")
	}
	about := func(severity Severity, nodeIDs []ids.Node, text string) {
		d.add(severity, len(nodeIDs), "{Broker|Brokers} %s "+text, enumerate(nodeIDs))
	}
	about(severityError, silent, "{does|do} not answer, but {is|are} not fenced yet. "+
		"Until then, clients of {its|their} partitions may have to wait.")
	about(severityWarning, unlinked, "{has|have} no link with the controller, and will be fenced unless it comes back.")
	about(severityWarning, byState[metadata.Fenced], "{is|are} fenced, as the controller no longer hears from {it|them}. "+
		"Clients are not sent there, and {its|their} replicas fall behind.")
	about(severityWarning, byState[metadata.Stopped], "{has|have} stopped. "+
		"Clients are not sent there, and {its|their} replicas fall behind.")
	about(severityWarning, byState[metadata.Starting], "{is|are} starting, "+
		"and {serves|serve} no clients until {its|their} logs are open.")
}

func (d *diagnosis) examinePartitions(image *metadata.Image) {
	counts := map[condition]map[string]int{offline: {}, belowMinimum: {}, underReplicated: {}}
	for t := range image.Topics() {
		for p := range t.Partitions() {
			if c := conditionOf(image, p); c != replicated {
				counts[c][t.Name]++
			}
		}
	}
	about := func(severity Severity, c condition, text string) {
		total := 0
		for _, n := range counts[c] {
			total += n
		}
		d.add(severity, total, "%d {partition|partitions} of %s "+text,
			total, enumerate(slices.SortedFunc(maps.Keys(counts[c]), usersFirst)))
	}
	about(severityError, offline, "{has|have} no leader. "+
		"Clients can neither write nor read there until a replica that has every committed record is back.")
	about(severityError, belowMinimum, "{has|have} fewer replicas in sync than min.insync.replicas. "+
		"Writes with acks=all are refused, and consumers see nothing new.")
	about(severityWarning, underReplicated, "{is|are} under-replicated. "+
		"Clients can still write and read, but records have fewer copies than they should.")
}

// examineAwaited names the brokers for which partitions wait. Only a partition with a running replica can go on without them.
func (d *diagnosis) examineAwaited(image *metadata.Image) {
	runs := func(id ids.Node) bool { return image.Broker(id).IsActive() }
	awaited, remedy := map[ids.Node]bool{}, "Start {it|them}."
	for p := range image.Partitions() {
		for _, id := range image.Awaited(p) {
			awaited[id] = true
			if slices.ContainsFunc(p.Replicas, runs) {
				remedy = "Start {it|them}, or give those records up with: kserve topics elect --unclean"
			}
		}
	}
	d.add(severityError, len(awaited), "Partitions wait for {broker|brokers} %s, "+
		"which may hold committed records that no running broker has. "+remedy, enumerate(slices.Sorted(maps.Keys(awaited))))
}

func (d *diagnosis) examineSetAside(report statusReport) {
	brokers := slices.Sorted(maps.Keys(report.answered))
	brokers = slices.DeleteFunc(brokers, func(id ids.Node) bool { return report.answered[id].SetAside == 0 })
	d.add(severityWarning, len(brokers), "{Broker|Brokers} %s {has|have} set data aside that {it|they} could neither use nor delete. "+
		"Read reasons.txt under set-aside in the data directory, and remove what you do not need.", enumerate(brokers))
}

func (d *diagnosis) examineTier(report statusReport) {
	var (
		failing []ids.Node
		backlog int64
		cause   string
		refusal string
	)
	for _, id := range slices.Sorted(maps.Keys(report.answered)) {
		tier := report.answered[id].Tier
		backlog += tier.Backlog
		if tier.ReadOnly {
			refusal = cmp.Or(refusal, tier.Trouble)
		} else if tier.Failing > 0 {
			failing, cause = append(failing, id), cmp.Or(cause, tier.Trouble)
		}
	}
	if refusal != "" {
		d.add(severityWarning, 1, "The tier is read-only: %.1000s.", refusal)
	}
	d.add(severityWarning, len(failing), "{Broker|Brokers} %s cannot work with the object store. "+
		"A backlog of %.1f MiB stays on disk until it is uploaded, "+
		"and reads of older records may fail. The cause, for %.400s", enumerate(failing), float64(backlog)/(1<<20), cause)
}

// usersFirst orders topics by name, with the internal ones last.
func usersFirst(a, b string) int {
	switch internal := metadata.IsInternal(a); {
	case internal == metadata.IsInternal(b):
		return cmp.Compare(a, b)
	case internal:
		return 1
	}
	return -1
}

// nameAll spells a list as in "broker 1" or "brokers 1 and 2".
func nameAll[T ~int32](noun string, list []T) string {
	if len(list) > 1 {
		noun += "s"
	}
	return noun + " " + enumerate(list)
}

// enumerate spells a list as in "1, 2 and 3".
func enumerate[T ~int32 | string](list []T) string { return enumerateFirst(list, len(list)) }

// enumerateFirst is enumerate for the start of a list that has so many items in all.
func enumerateFirst[T ~int32 | string](list []T, total int) string {
	var words []string
	for _, item := range list[:min(len(list), maxNamed)] {
		words = append(words, fmt.Sprint(item))
	}
	if total > len(words) {
		words = append(words, fmt.Sprintf("%d more", total-len(words)))
	}
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}
