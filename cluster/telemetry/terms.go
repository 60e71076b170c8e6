package telemetry

import (
	"fmt"
	"hash/crc32"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// allMetrics is the prefix that stands for every metric.
const allMetrics = "*"

// maxMatchedBytes bounds the work of matching. A longer client id meets no condition.
const maxMatchedBytes = 1024

// Client is who sends a request, and over which connection.
type Client struct {
	Instance                  metadata.UUID
	ClientID, Principal       string
	Software, SoftwareVersion string
	// Remote is the client's HOST:PORT, and Accepted is when it connected.
	Remote   string
	Accepted time.Time
}

func (c Client) connection() connection { return connection{c.Remote, c.Accepted} }

func (c Client) hostAndPort() (host, port string) {
	host, port, err := net.SplitHostPort(c.Remote)
	if err != nil {
		return c.Remote, ""
	}
	return host, port
}

func (c Client) property(s config.Selector) string {
	host, port := c.hostAndPort()
	switch s {
	case config.ByInstanceID:
		return c.Instance.String()
	case config.ByClientID:
		return c.ClientID
	case config.BySoftwareName:
		return c.Software
	case config.BySoftwareVersion:
		return c.SoftwareVersion
	case config.BySourceAddress:
		return host
	case config.BySourcePort:
		return port
	}
	return ""
}

func (c Client) matches(s config.Subscription) bool {
	for selector, expression := range s.Match {
		if value := c.property(selector); len(value) > maxMatchedBytes || !expression.MatchString(value) {
			return false
		}
	}
	return true
}

// Terms are what all the subscriptions that match a client ask of it together.
type Terms struct {
	// ID changes with the other fields. Every broker gives a client the same one, so the client may push to any of them.
	ID int32
	// Metrics holds prefixes of names, in order. It is empty if nothing is wanted.
	Metrics  []string
	Interval time.Duration
}

func (t Terms) wants(metric string) bool {
	return slices.ContainsFunc(t.Metrics, func(prefix string) bool { return prefix == allMetrics || strings.HasPrefix(metric, prefix) })
}

// subscriptions is the parsed form of an image's subscriptions. It never changes.
type subscriptions struct {
	stored metadata.Subscriptions
	parsed []config.Subscription
	// generation counts the changes that this broker has seen.
	generation int
}

func (s *subscriptions) changedTo(stored metadata.Subscriptions) *subscriptions {
	next := &subscriptions{stored: stored, generation: s.generation + 1}
	for name := range stored.Names() {
		// The controller has checked the settings. Only a backup that was tampered with can hold bad ones.
		if parsed, err := config.ParseSubscription(stored.Named(name)); err == nil {
			next.parsed = append(next.parsed, parsed)
		}
	}
	return next
}

// termsFor gives a client the metrics of all subscriptions that match it, and the shortest of their intervals.
func (s *subscriptions) termsFor(c Client) Terms {
	t := Terms{Interval: config.DefaultPushInterval}
	for _, subscription := range s.parsed {
		if c.matches(subscription) {
			t.Metrics = append(t.Metrics, subscription.Metrics...)
			t.Interval = min(t.Interval, subscription.Interval)
		}
	}
	slices.Sort(t.Metrics)
	t.Metrics = slices.Compact(t.Metrics)
	if slices.Contains(t.Metrics, allMetrics) {
		t.Metrics = []string{allMetrics}
	}
	t.ID = int32(crc32.ChecksumIEEE(fmt.Appendf(nil, "%s %q %d", c.Instance, t.Metrics, t.Interval)))
	return t
}
