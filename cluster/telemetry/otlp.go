package telemetry

import (
	"iter"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// These are the numbers of the fields of OpenTelemetry's metrics.proto and common.proto that are read, each named after its
// message and itself. The generated types are not used: they would register themselves at every start, and would allocate
// for a whole push before any limit could be applied.
const (
	metricsDataResourceMetrics  = 1
	resourceMetricsResource     = 1
	resourceMetricsScopeMetrics = 2
	resourceAttributes          = 1
	scopeMetricsMetrics         = 2

	metricName                 = 1
	metricGauge                = 5
	metricSum                  = 7
	metricHistogram            = 9
	metricExponentialHistogram = 10
	metricSummary              = 11

	// Each of the five kinds of data has these two. A gauge and a summary have no temporality.
	dataPoints      = 1
	dataTemporality = 2

	numberPointDouble     = 4
	numberPointInt        = 6
	numberPointAttributes = 7

	distributionPointCount     = 4
	distributionPointSum       = 5
	histogramPointAttributes   = 9
	exponentialPointAttributes = 1
	summaryPointAttributes     = 7

	keyValueKey    = 1
	keyValueValue  = 2
	anyValueString = 1
	anyValueBool   = 2
	anyValueInt    = 3
	anyValueDouble = 4
)

// deltaTemporality is the temporality of a sum that holds only the change since the previous push.
const deltaTemporality = 1

// payload is what is kept of one push.
type payload struct {
	labels    []Label
	metrics   []Metric
	bytes     int // of the metrics
	truncated bool
	// err is the first fault in the encoding.
	err error
}

// decodeMetricsData reads the wanted metrics of a push, as far as a report has room for them.
func decodeMetricsData(data []byte, wants func(name string) bool) (*payload, error) {
	p := &payload{labels: []Label{}}
	for resource := range p.repeated(data, metricsDataResourceMetrics) {
		p.labels = p.withLabels(p.labels, p.field(resource, resourceMetricsResource).bytes, resourceAttributes)
		for scope := range p.repeated(resource, resourceMetricsScopeMetrics) {
			for metric := range p.repeated(scope, scopeMetricsMetrics) {
				if name := bounded(p.field(metric, metricName).bytes); !p.truncated && wants(name) {
					p.readMetric(name, metric)
				}
			}
		}
	}
	return p, p.err
}

func (p *payload) readMetric(name string, metric []byte) {
	for data := range p.fields(metric) {
		switch data.number {
		case metricGauge:
			p.readNumbers(Metric{Name: name, Kind: Gauge}, data.bytes)
		case metricSum:
			p.readNumbers(Metric{Name: name, Kind: Sum, delta: p.isDelta(data.bytes)}, data.bytes)
		case metricHistogram:
			p.readDistributions(name, data.bytes, histogramPointAttributes)
		case metricExponentialHistogram:
			p.readDistributions(name, data.bytes, exponentialPointAttributes)
		case metricSummary:
			p.readDistributions(name, data.bytes, summaryPointAttributes)
		}
	}
}

func (p *payload) isDelta(data []byte) bool {
	return p.field(data, dataTemporality).scalar == deltaTemporality
}

// readNumbers adds a copy of m for each point of a gauge or a sum.
func (p *payload) readNumbers(m Metric, data []byte) {
	for point := range p.repeated(data, dataPoints) {
		m.Labels = p.withLabels([]Label{}, point, numberPointAttributes)
		m.Value = math.Float64frombits(p.field(point, numberPointDouble).scalar)
		if whole := p.field(point, numberPointInt); whole.number != 0 {
			m.Value = float64(int64(whole.scalar))
		}
		p.add(m)
	}
}

// readDistributions adds the count and the sum of each point of a histogram or a summary. Its buckets are not kept.
func (p *payload) readDistributions(name string, data []byte, attributes protowire.Number) {
	m := Metric{Kind: Sum, delta: p.isDelta(data)}
	for point := range p.repeated(data, dataPoints) {
		m.Labels = p.withLabels([]Label{}, point, attributes)
		m.Name, m.Value = name+".count", float64(p.field(point, distributionPointCount).scalar)
		p.add(m)
		m.Name, m.Value = name+".sum", math.Float64frombits(p.field(point, distributionPointSum).scalar)
		p.add(m)
	}
}

func (p *payload) add(m Metric) {
	switch {
	case math.IsNaN(m.Value) || math.IsInf(m.Value, 0): // Java's clients send these for the average of nothing.
	case p.bytes+m.size() > maxReportBytes:
		p.truncated = true
	default:
		p.metrics = append(p.metrics, m)
		p.bytes += m.size()
	}
}

// withLabels adds a message's attributes to labels, which are sorted, unless their names are there already.
func (p *payload) withLabels(labels []Label, message []byte, attributes protowire.Number) []Label {
	for attribute := range p.repeated(message, attributes) {
		name := bounded(p.field(attribute, keyValueKey).bytes)
		if len(labels) < maxLabels && !slices.ContainsFunc(labels, func(l Label) bool { return l.Name == name }) {
			labels = append(labels, Label{name, p.text(p.field(attribute, keyValueValue).bytes)})
		}
	}
	slices.SortFunc(labels, compareLabels)
	return labels
}

// text renders an AnyValue. It is empty for a list, a map or bytes.
func (p *payload) text(value []byte) string {
	for f := range p.fields(value) {
		switch f.number {
		case anyValueString:
			return bounded(f.bytes)
		case anyValueBool:
			return strconv.FormatBool(f.scalar != 0)
		case anyValueInt:
			return strconv.FormatInt(int64(f.scalar), 10)
		case anyValueDouble:
			return strconv.FormatFloat(math.Float64frombits(f.scalar), 'g', -1, 64)
		}
	}
	return ""
}

// protoField is one field of a message. Its type on the wire decides whether it has a scalar or bytes.
type protoField struct {
	number protowire.Number
	scalar uint64
	bytes  []byte
}

// fields yields the fields of a message, until any message of the payload turns out to be malformed.
func (p *payload) fields(message []byte) iter.Seq[protoField] {
	return func(yield func(protoField) bool) {
		for rest := message; len(rest) > 0 && p.err == nil; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				p.err = protowire.ParseError(size)
				return
			}
			_, _, tagSize := protowire.ConsumeTag(rest)
			f, value := protoField{number: number}, rest[tagSize:size]
			switch kind {
			case protowire.VarintType:
				f.scalar, _ = protowire.ConsumeVarint(value)
			case protowire.Fixed64Type:
				f.scalar, _ = protowire.ConsumeFixed64(value)
			case protowire.BytesType:
				f.bytes, _ = protowire.ConsumeBytes(value)
			}
			if !yield(f) {
				return
			}
			rest = rest[size:]
		}
	}
}

// field returns the last field of a message that has the given number, or the zero value if there is none.
func (p *payload) field(message []byte, number protowire.Number) (last protoField) {
	for f := range p.fields(message) {
		if f.number == number {
			last = f
		}
	}
	return last
}

// repeated yields the messages in a repeated field.
func (p *payload) repeated(message []byte, number protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for f := range p.fields(message) {
			if f.number == number && !yield(f.bytes) {
				return
			}
		}
	}
}
