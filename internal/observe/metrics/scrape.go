package metrics

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kserve-broker/kserve/base/ids"
)

const prefix = "kserve_"

// The most of each kind that a process shows one by one. Together they keep a scrape of three
// brokers near 10,000 series, whatever the size of the cluster. Totals are never cut.
const (
	maxPartitions = 500
	maxTopics     = 250
	maxGroups     = 1000 // pairs of a group and a topic
	// maxNameBytes is the longest group name that is shown whole, and a little more than any topic's.
	maxNameBytes = 256
)

// scrape writes the series of one scrape. A name goes without the prefix, and always with the same
// help and label names.
type scrape struct {
	out   chan<- prometheus.Metric
	descs map[string]*prometheus.Desc
}

func (s *scrape) gauge(name, help string, value float64, l labels) {
	s.out <- prometheus.MustNewConstMetric(s.desc(name, help, l), prometheus.GaugeValue, value, l.values...)
}

func (s *scrape) counter(name, help string, value float64, l labels) {
	s.out <- prometheus.MustNewConstMetric(s.desc(name, help, l), prometheus.CounterValue, value, l.values...)
}

func (s *scrape) desc(name, help string, l labels) *prometheus.Desc {
	if s.descs[name] == nil {
		s.descs[name] = prometheus.NewDesc(prefix+name, help, l.names, nil)
	}
	return s.descs[name]
}

// first returns as many of a list as the limit allows, in the given order, and reports how many
// it has left out.
func first[T any](s *scrape, kind string, list []T, limit int, order func(a, b T) int) []T {
	if len(list) > limit {
		slices.SortFunc(list, order)
	}
	shown := list[:min(len(list), limit)]
	s.omitted(kind, len(list)-len(shown))
	return shown
}

func (s *scrape) omitted(kind string, n int) {
	s.gauge("metrics_omitted", "How many of this kind have no series of their own, because of the limits.",
		float64(n), labels{}.with("kind", kind))
}

type labels struct{ names, values []string }

func (l labels) with(name, value string) labels {
	return labels{append(slices.Clip(l.names), name), append(slices.Clip(l.values), labelValue(value))}
}

func (l labels) withNumber(name string, n int32) labels { return l.with(name, strconv.Itoa(int(n))) }

func ofNode(id ids.Node) labels   { return labels{}.withNumber("node", int32(id)) }
func ofBroker(id ids.Node) labels { return labels{}.withNumber("broker", int32(id)) }

// labelValue makes a name that a user chose fit for a label, which must be UTF-8. One that has to
// be changed ends in its digest, so that no two series become one.
func labelValue(name string) string {
	if len(name) <= maxNameBytes && utf8.ValidString(name) {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s~%x", strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "?"), digest[:8])
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
