package config

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/release"
)

func TestEveryReleaseLoadsWithTheSameTopicsAndNoWarning(t *testing.T) {
	for r := release.Newest; r <= release.Oldest; r++ {
		n, warnings, err := Load(given("kafka.version=" + r.String()))
		if err != nil || len(warnings) > 0 || n.Release != r {
			t.Fatalf("%v: %v, %v", r, err, warnings)
		}
		want := *DefaultTopic()
		if r.Before(release.V4_0) {
			want.TimestampAfterMaxMs = math.MaxInt64
		}
		if got := *n.Topic(Dynamic{}, nil); got != want {
			t.Errorf("%v: a topic has\n%+v, want\n%+v", r, got, want)
		}
		for _, e := range slices.Concat(n.DescribeBroker(Dynamic{}), n.DescribeTopic(Dynamic{}, nil)) {
			if e.Type == 0 {
				t.Errorf("%v: %s has no type", r, e.Name)
			}
		}
	}
}

func TestTheHistoryOfSettingsEndsAtTheTable(t *testing.T) {
	rows := map[release.Resource]func(string) *setting{
		release.Topic: new(Node).topicRow, release.Broker: brokerSetting, release.Group: groupOverride,
	}
	for of, row := range rows {
		for name, fact := range release.Newest.Settings(of) {
			if !fact.Lacked && row(name) == nil {
				t.Errorf("Kafka 4.4 has the %s setting %s, which the table lacks", of, name)
			}
		}
	}
}

func TestAReleaseDescribesItsOwnSettings(t *testing.T) {
	const absent = "absent"
	for _, tc := range []struct{ settings, name, want string }{
		{"kafka.version=3.6", "inter.broker.protocol.version", "3.6-IV2"},
		{"kafka.version=4.0", "inter.broker.protocol.version", absent},
		{"kafka.version=3.6", "group.coordinator.rebalance.protocols", absent},
		{"kafka.version=3.7", "group.coordinator.rebalance.protocols", "classic"},
		{"kafka.version=4.0", "group.coordinator.rebalance.protocols", "classic,consumer"},
		{"kafka.version=3.6 group.consumer.max.size=5", "group.consumer.max.size", "5"},
		{"kafka.version=3.7", "compression.zstd.level", absent},
		{"kafka.version=3.8", "compression.zstd.level", "3"},
		{"kafka.version=3.9 log.message.timestamp.difference.max.ms=5", "message.timestamp.difference.max.ms", "5"},
		{"log.message.timestamp.difference.max.ms=5", "message.timestamp.difference.max.ms", absent},
		{"kafka.version=3.9", "message.timestamp.after.max.ms", never},
		{"kafka.version=4.0 log.segment.bytes=14", "segment.bytes", "14"},
		{"kafka.version=4.0", "share.isolation.level", absent},
		{"kafka.version=4.1", "share.isolation.level", "read_uncommitted"},
	} {
		n, got := mustLoad(t, tc.settings), absent
		for _, e := range slices.Concat(n.DescribeBroker(Dynamic{}), n.DescribeTopic(Dynamic{}, nil), n.DescribeGroup(Dynamic{}, nil)) {
			if e.Name == tc.name {
				got = *e.Value
			}
		}
		if got != tc.want {
			t.Errorf("with %s, %s is %s, want %s", tc.settings, tc.name, got, tc.want)
		}
	}
}

func TestAReleaseAcceptsOnlyItsOwnTopicSettings(t *testing.T) {
	for _, tc := range []struct{ setting, accepts, refuses string }{
		{"remote.storage.enable=false", "3.6", "3.5"},
		{"compression.lz4.level=3", "3.8", "3.7"},
		{"remote.copy.lag.ms=1", "4.4", "4.3"},
		{"message.format.version=2.8-IV1", "3.9", "4.0"},
		{"segment.bytes=14", "4.0", "4.1"},
	} {
		name, value, _ := strings.Cut(tc.setting, "=")
		topic := Overrides{name: value}
		if err := mustLoad(t, "kafka.version="+tc.accepts).ValidateTopic(topic); err != nil || ValidateTopicOfAnyRelease(topic) != nil {
			t.Errorf("%s refuses %s: %v", tc.accepts, tc.setting, err)
		}
		refusing := mustLoad(t, "kafka.version="+tc.refuses)
		if _, err := refusing.AlterTopic(nil, []Alteration{{Name: name, Value: &value}}); err == nil {
			t.Errorf("%s accepts %s", tc.refuses, tc.setting)
		}
		if _, err := refusing.AlterTopic(topic, []Alteration{{Name: "retention.ms", Value: new("5")}}); err != nil {
			t.Errorf("in %s, a stored %s blocks other changes: %v", tc.refuses, tc.setting, err)
		}
	}
	if ValidateTopicOfAnyRelease(Overrides{"segment.bytes": "13"}) == nil {
		t.Error("segments of 13 bytes are accepted")
	}
}

func TestAStoredSettingKeepsItsEffectInAReleaseThatLacksIt(t *testing.T) {
	n, tiered := mustLoad(t, "kafka.version=3.5"), Overrides{"remote.storage.enable": "true"}
	isDescribed := slices.ContainsFunc(n.DescribeTopic(Dynamic{}, tiered), func(e Entry) bool { return e.Name == "remote.storage.enable" })
	if !n.Topic(Dynamic{}, tiered).Tier.Enabled || !isDescribed {
		t.Errorf("the topic is no longer tiered, or does not say so (%v)", isDescribed)
	}
}

func TestTheOldLimitOnTimestampsYieldsToTheNewOnes(t *testing.T) {
	got := mustLoad(t, "kafka.version=3.6").Topic(Dynamic{},
		Overrides{"message.timestamp.difference.max.ms": "5", "message.timestamp.before.max.ms": "9"})
	if got.TimestampBeforeMaxMs != 9 || got.TimestampAfterMaxMs != 5 {
		t.Errorf("the limits are %d before and %d after", got.TimestampBeforeMaxMs, got.TimestampAfterMaxMs)
	}
}

func TestMistakesInChoosingARelease(t *testing.T) {
	for settings, want := range map[string]string{
		"kafka.version=2.7":                                        `kafka.version="2.7" (--set) must be a release of Apache Kafka from 2.8 to 4.4`,
		"initial.feature.levels=group.version=7":                   "must give group.version a level from 0 to 1",
		"kafka.version=3.6 initial.feature.levels=group.version=1": "which Kafka 3.6 does not have",
		"group.coordinator.rebalance.protocols=consumer":           "must list classic",
		"group.coordinator.rebalance.protocols=classic,cosumer":    "may add consumer",
	} {
		if _, _, err := Load(given(settings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
