package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestAStreamsGroupsOwnSettingsWinWithinTheBounds(t *testing.T) {
	n, err := loadPairs("group.streams.rack.aware.assignment.tags=zone", "group.streams.num.standby.replicas=1")
	if err != nil {
		t.Fatal(err)
	}
	want := StreamsGroup{
		SessionTimeout: 45 * time.Second, HeartbeatInterval: 5 * time.Second, InitialRebalanceDelay: 3 * time.Second,
		StandbyReplicas: 1, RackAwareTags: []string{"zone"}, TaskOffsetInterval: time.Minute, AcceptableRecoveryLag: 10_000,
	}
	if got := n.StreamsGroups.Of(nil); !reflect.DeepEqual(got, want) {
		t.Errorf("the broker's settings give %+v, want %+v", got, want)
	}
	want = StreamsGroup{
		SessionTimeout: time.Minute, HeartbeatInterval: 6 * time.Second,
		StandbyReplicas: 2, RackAwareTags: []string{"a", "b"}, TaskOffsetInterval: 15 * time.Second,
	}
	got := n.StreamsGroups.Of(Overrides{
		streamsSession: "90000", streamsHeartbeat: "6000", streamsInitialDelay: "0", streamsStandbyReplicas: "5",
		streamsRackAwareTags: "a, b", streamsTaskOffsetInterval: "1", streamsRecoveryLag: "0",
	})
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheAssignmentIntervalComesFromTheGroupOrElseTheBroker(t *testing.T) {
	n := mustLoad(t, "")
	cluster := Dynamic{Cluster: Overrides{"group." + streamsAssignmentInterval: "99000"}}
	for want, got := range map[time.Duration]time.Duration{
		time.Second:      n.StreamsAssignmentInterval(Dynamic{}, nil),
		15 * time.Second: n.StreamsAssignmentInterval(cluster, nil),
		0:                n.StreamsAssignmentInterval(cluster, Overrides{streamsAssignmentInterval: "0"}),
	} {
		if got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestStreamsGroupSettingsThatStopTheStart(t *testing.T) {
	for pair, want := range map[string]string{
		"group.streams.heartbeat.interval.ms=500":             "must be at least group.streams.min.heartbeat.interval.ms",
		"group.streams.assignment.interval.ms=15001":          "must not exceed group.streams.max.assignment.interval.ms",
		"group.streams.num.standby.replicas=3":                "must not exceed group.streams.max.standby.replicas",
		"group.streams.task.offset.interval.ms=14999":         "must be at least group.streams.min.task.offset.interval.ms",
		"group.streams.rack.aware.assignment.tags=a,b,a":      "empty or repeated",
		"group.streams.assignors=com.example.Own":             "use the sticky assignor",
		"group.streams.topology.description.plugin.class=Own": "which kserve has built in",
	} {
		if _, err := loadPairs(pair); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pair, err, want)
		}
	}
}
