package config

import (
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/config/source"
)

func loadPairs(pairs ...string) (*Node, error) {
	var values []source.Value
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, source.Value{Name: name, Text: text, Origin: "--set"})
	}
	n, _, err := Load(values)
	return n, err
}

func TestGroupSettingsAreHeldToTheBrokersBounds(t *testing.T) {
	n, _ := loadPairs("group.consumer.min.session.timeout.ms=5000")
	for pair, want := range map[string]string{
		"consumer.session.timeout.ms=5001":      "",
		"consumer.session.timeout.ms=60000":     "",
		"consumer.session.timeout.ms=5000":      "must be greater than consumer.heartbeat.interval.ms",
		"consumer.session.timeout.ms=4999":      "at least the broker's group.consumer.min.session.timeout.ms, which is 5000",
		"consumer.session.timeout.ms=60001":     "not exceed the broker's group.consumer.max.session.timeout.ms, which is 60000",
		"consumer.session.timeout.ms=":          "must be a whole number",
		"consumer.session.timeout=1":            "the nearest is consumer.session.timeout.ms",
		"streams.num.standby.replicas=2":        "",
		"streams.num.standby.replicas=3":        "group.streams.max.standby.replicas",
		"share.auto.offset.reset=earliest":      "",
		"share.auto.offset.reset=soon":          "must be earliest, latest or",
		"errors.deadletterqueue.topic.name=__x": "must not start with __",

		"errors.deadletterqueue.topic.name=" + strings.Repeat("x", maxGroupOverridesBytes): "at most 2048 are stored",
	} {
		name, value, _ := strings.Cut(pair, "=")
		if _, err := n.AlterGroup(nil, []Alteration{{Name: name, Value: &value}}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", pair, err, want)
		}
	}
}

func TestStoredTimingFollowsNewBounds(t *testing.T) {
	n, _ := loadPairs()
	session, heartbeat := n.ConsumerGroups.Timing(Overrides{consumerSession: "90000", consumerHeartbeat: "100"})
	if session != time.Minute || heartbeat != 5*time.Second {
		t.Errorf("got a session of %v and a heartbeat of %v, want 1m and 5s", session, heartbeat)
	}
}

func TestConsumerGroupSettingsThatStopTheStart(t *testing.T) {
	for pair, want := range map[string]string{
		"group.consumer.heartbeat.interval.ms=500": "must be at least group.consumer.min.heartbeat.interval.ms",
		"group.consumer.session.timeout.ms=60001":  "must not exceed group.consumer.max.session.timeout.ms",
		"group.consumer.assignors=com.example.Own": "must list uniform, range or both",
		"group.consumer.migration.policy=sideways": "must be one of bidirectional",
	} {
		if _, err := loadPairs(pair); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pair, err, want)
		}
	}
}
