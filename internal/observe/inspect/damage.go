package inspect

import (
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
)

// shortList stands for a list of names that may be too long to send.
type shortList struct {
	First []string
	Count int
}

func shortListOf(names []string) shortList {
	return shortList{First: names[:min(len(names), maxNamed)], Count: len(names)}
}

// examineDamage names the replicas that their brokers report as corrupt or offline.
func (d *diagnosis) examineDamage(report statusReport) {
	about := func(severity Severity, of func(nodeStatus) shortList, format string) {
		var brokers []ids.Node
		var all shortList
		for _, id := range slices.Sorted(maps.Keys(report.answered)) {
			some := of(report.answered[id])
			if some.Count > 0 {
				brokers = append(brokers, id)
				all.First = append(all.First, some.First...)
				all.Count += some.Count
			}
		}
		d.add(severity, all.Count, format, enumerateFirst(all.First, all.Count), nameAll("broker", brokers))
	}
	about(severityError, func(s nodeStatus) shortList { return s.Corrupt },
		"The only in-sync {copy|copies} of %s, on %s, {has|have} a corrupt batch, which consumers cannot read past. "+
			"Stop the broker and run kserve repair, or delete the records up to the end of that batch.")
	about(severityWarning, func(s nodeStatus) shortList { return s.Offline },
		"The {replica|replicas} of %s on %s {is|are} offline. The broker's log gives the cause.")
}
