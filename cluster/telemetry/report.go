package telemetry

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

const (
	// maxReportBytes bounds the metrics of one instance. It has room for a Java consumer of some 200 partitions.
	maxReportBytes = 256 << 10
	// metricBytes and labelBytes are what a metric and a label take besides their texts.
	metricBytes, labelBytes = 80, 32
	// maxTextBytes bounds a name or a label. Any topic's name fits.
	maxTextBytes = 250
	// maxLabels bounds the labels of one metric, and those of an instance.
	maxLabels = 16
)

// Report is what a broker has heard from one client instance.
type Report struct {
	Summary
	// Metrics are in the order of their names and labels.
	Metrics []Metric

	id    metadata.UUID
	bytes int // of the metrics and the labels
}

// Summary is a [Report] without its metrics. Its JSON form is offered to users.
type Summary struct {
	Instance        string `json:"instance"`
	ClientID        string `json:"client_id"`
	Host            string `json:"host"`
	Principal       string `json:"principal"`
	Software        string `json:"software"`
	SoftwareVersion string `json:"software_version"`
	// Labels are what the client says of itself, such as its group.
	Labels []Label `json:"labels"`
	// Since is the time of the first push that the report counts.
	Since      time.Time `json:"since"`
	LastPush   time.Time `json:"last_push"`
	Pushes     int       `json:"pushes"`
	IntervalMs int64     `json:"interval_ms"`
	Terminated bool      `json:"terminated"`
	// Truncated says that the last push had more metrics than a report has room for.
	Truncated bool `json:"truncated"`
}

// Metric is one series of a client's metrics. Its JSON form is offered to users.
type Metric struct {
	Name   string  `json:"name"`
	Labels []Label `json:"labels"`
	Kind   Kind    `json:"kind"`
	// Value is always finite.
	Value float64 `json:"value"`

	// delta says that Value is the change since the previous push. That is never so in a report.
	delta bool
}

// Label tells a series from the others of the same name, as by its topic.
type Label struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Kind says how to read a metric's value.
type Kind string

const (
	// Gauge is a value at the time of the last push.
	Gauge Kind = "gauge"
	// Sum is a total over all pushes.
	Sum Kind = "sum"
)

func compareMetrics(a, b Metric) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), slices.CompareFunc(a.Labels, b.Labels, compareLabels))
}

func compareLabels(a, b Label) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Value, b.Value))
}

func (m Metric) size() int { return metricBytes + len(m.Name) + sizeOfLabels(m.Labels) }

func sizeOfLabels(labels []Label) (bytes int) {
	for _, l := range labels {
		bytes += labelBytes + len(l.Name) + len(l.Value)
	}
	return bytes
}

func (r *Report) size() int { return instanceBytes + r.bytes }

// following returns the report that follows r after a push.
func (r *Report) following(c Client, terms Terms, pushed *payload, now time.Time) *Report {
	host, _ := c.hostAndPort()
	next := &Report{id: r.id, Summary: Summary{
		Instance: r.Instance, ClientID: bounded(c.ClientID), Host: host, Principal: bounded(c.Principal),
		Software: c.Software, SoftwareVersion: c.SoftwareVersion, Labels: pushed.labels,
		Since: now, LastPush: now, Pushes: 1, IntervalMs: terms.Interval.Milliseconds(), Truncated: pushed.truncated,
	}}
	var earlier []Metric
	// Any client can claim any instance id, so one user's pushes never add to another's.
	if r.Pushes > 0 && r.Principal == next.Principal {
		next.Since, next.Pushes, earlier = r.Since, r.Pushes+1, r.Metrics
	}
	next.Metrics, next.bytes = merge(earlier, pushed.metrics, terms)
	next.bytes += sizeOfLabels(next.Labels)
	return next
}

// merge returns the pushed metrics with each delta added to its earlier total, and their size. It reorders pushed. Clients
// may leave out a sum that has not changed, so earlier sums stay for as long as they are wanted and there is room for them.
func merge(earlier, pushed []Metric, terms Terms) (merged []Metric, bytes int) {
	slices.SortStableFunc(pushed, compareMetrics)
	pushed = slices.CompactFunc(pushed, func(a, b Metric) bool { return compareMetrics(a, b) == 0 })
	for _, m := range pushed {
		at, found := slices.BinarySearchFunc(earlier, m, compareMetrics)
		if m.delta && found && earlier[at].Kind == Sum {
			m.Value = max(min(m.Value+earlier[at].Value, math.MaxFloat64), -math.MaxFloat64)
		}
		m.delta = false
		merged = append(merged, m)
		bytes += m.size()
	}
	for _, m := range earlier {
		_, found := slices.BinarySearchFunc(pushed, m, compareMetrics)
		if !found && m.Kind == Sum && terms.wants(m.Name) && bytes+m.size() <= maxReportBytes {
			merged = append(merged, m)
			bytes += m.size()
		}
	}
	slices.SortFunc(merged, compareMetrics)
	return merged, bytes
}

// bounded returns a copy of a client's text that is valid UTF-8 of a bounded length.
func bounded[T string | []byte](text T) string {
	if len(text) > maxTextBytes {
		return strings.ToValidUTF8(string(text[:maxTextBytes]), "") + "…"
	}
	return strings.ToValidUTF8(string(text), "?")
}
