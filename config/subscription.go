package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config/source"
)

const (
	// DefaultPushInterval is the interval of a subscription that sets none, and the longest that a client is given.
	DefaultPushInterval = 5 * time.Minute
	// These bound a subscription's interval.ms.
	leastPushMillis, mostPushMillis = 100, 3_600_000
	// maxSubscriptionBytes bounds what is stored for one subscription. It has room for the full names of some 100 metrics.
	maxSubscriptionBytes = 8 << 10
)

var telemetrySettings = []setting{
	{name: "telemetry.max.bytes", kind: integer, def: "1048576", check: atLeast(1), byName: true,
		doc: "The most bytes of metrics that a client may push at a time, before and after decompression."},
}

// TelemetryMaxBytes returns the limit on the metrics of one push.
func (n *Node) TelemetryMaxBytes() int { return int(scope{node: n}.get("telemetry.max.bytes").number) }

// subscriptionSettings lists, by name, what can be set for a subscription to clients' metrics.
var subscriptionSettings = []setting{
	{name: "interval.ms", kind: integer, def: "300000", byName: true, dynamic: true,
		doc: "How often the matching clients push their metrics."},
	{name: "match", kind: list, check: noEmptyItem, byName: true, dynamic: true,
		doc: "The conditions that a client must meet, each as SELECTOR=REGEX. With none, every client matches."},
	{name: "metrics", kind: list, check: noEmptyItem, byName: true, dynamic: true,
		doc: "The prefixes of the names of the metrics to push, or * for all."},
}

func subscriptionSetting(name string) *setting {
	if i := slices.IndexFunc(subscriptionSettings, func(s setting) bool { return s.name == name }); i >= 0 {
		return &subscriptionSettings[i]
	}
	return nil
}

func noEmptyItem(p parsed) error {
	if slices.Contains(p.items, "") {
		return errors.New("must not have an empty item: remove the stray comma")
	}
	return nil
}

// Selector is a property of a client by which a subscription can choose it.
type Selector string

// These are the selectors of KIP-714.
const (
	ByInstanceID      Selector = "client_instance_id"
	ByClientID        Selector = "client_id"
	BySoftwareName    Selector = "client_software_name"
	BySoftwareVersion Selector = "client_software_version"
	BySourceAddress   Selector = "client_source_address"
	BySourcePort      Selector = "client_source_port"
)

// Subscription says which metrics are wanted of which clients (KIP-714).
type Subscription struct {
	// Metrics holds prefixes of names. The prefix * stands for all.
	Metrics  []string
	Interval time.Duration
	// Match holds the expressions that a client's properties must all match. Each is anchored at both ends.
	Match map[Selector]*regexp.Regexp
}

// ParseSubscription checks and reads the settings of a subscription. For an unknown name or an interval out of bounds
// the error is an [UnusableError], as Kafka has another code for those.
func ParseSubscription(settings Overrides) (Subscription, error) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if subscriptionSetting(name) == nil {
			return Subscription{}, UnusableError{
				fmt.Errorf("a subscription has no setting %s: use metrics, interval.ms or match", source.Quote(name)),
			}
		}
	}
	values := map[string]parsed{}
	for _, s := range subscriptionSettings {
		text, set := settings[s.name]
		if !set {
			text = s.def
		}
		v, err := s.parse(text)
		if err != nil {
			return Subscription{}, fmt.Errorf("%s=%s %w", s.name, source.Quote(text), err)
		}
		values[s.name] = v
	}
	if err := between(leastPushMillis, mostPushMillis)(values["interval.ms"]); err != nil {
		return Subscription{}, UnusableError{fmt.Errorf("interval.ms %w", err)}
	}
	match, err := parseMatch(values["match"].items)
	return Subscription{Metrics: values["metrics"].items, Interval: values["interval.ms"].millis(), Match: match}, err
}

// parseMatch reads conditions of the form SELECTOR=REGEX. If a selector is repeated, its last condition counts, as in Kafka.
func parseMatch(conditions []string) (map[Selector]*regexp.Regexp, error) {
	selectors := []Selector{ByInstanceID, ByClientID, BySoftwareName, BySoftwareVersion, BySourceAddress, BySourcePort}
	match := map[Selector]*regexp.Regexp{}
	for _, condition := range conditions {
		name, expression, _ := strings.Cut(condition, "=")
		selector, expression := Selector(strings.TrimSpace(name)), strings.TrimSpace(expression)
		if !slices.Contains(selectors, selector) || expression == "" || strings.Contains(expression, "=") {
			return nil, fmt.Errorf("match has %s: write SELECTOR=REGEX with no other = or comma, and one of the selectors %v",
				source.Quote(condition), selectors)
		}
		// The expression is checked by itself first, because the anchors' group could balance a stray parenthesis.
		_, err := regexp.Compile(expression)
		if err == nil {
			match[selector], err = regexp.Compile(`^(?:` + expression + `)$`)
		}
		if err != nil {
			return nil, fmt.Errorf("match has %s, which is not in RE2's syntax: %w", source.Quote(condition), err)
		}
	}
	return match, nil
}

// AlterSubscription is [AlterTopic] for a subscription to clients' metrics.
func AlterSubscription(old Overrides, alterations []Alteration) (Overrides, error) {
	for _, a := range alterations {
		if a.Op != kmsg.IncrementalAlterConfigOpSet && a.Op != kmsg.IncrementalAlterConfigOpDelete {
			return nil, fmt.Errorf("as in Kafka, a subscription's %s can only be set or deleted: give its whole value", source.Quote(a.Name))
		}
	}
	next, err := alter(old, alterations, subscriptionSetting)
	if err != nil {
		return nil, err
	}
	if size := next.size(); size > maxSubscriptionBytes {
		return nil, fmt.Errorf("the settings would take %d bytes, and at most %d are stored for a subscription: use shorter prefixes",
			size, maxSubscriptionBytes)
	}
	_, err = ParseSubscription(next)
	return next, err
}

// DescribeSubscription lists a subscription's settings, defaults included, sorted by name.
func DescribeSubscription(settings Overrides) (entries []Entry) {
	for _, s := range subscriptionSettings {
		e := s.entry(nil)
		e.Value = &s.def // As in Kafka, a default is no synonym here.
		if v, set := s.lookUp(settings, s.name); set {
			e = s.entry([]Synonym{{s.name, &v.text, kmsg.ConfigSourceClientMetricsConfig}})
		}
		entries = append(entries, e)
	}
	return entries
}
