package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config/release"
	"github.com/kserve-broker/kserve/config/source"
)

// maxGroupOverridesBytes bounds what is stored for one group. Setting everything that a group can have takes half of
// it.
const maxGroupOverridesBytes = 2 << 10

// groupOverrides lists, by name, what can be set for one group. A row that names a broker setting
// takes its default from there.
var groupOverrides = []setting{
	inherited("consumer.assignment.interval.ms", integer),
	inherited("consumer.assignor.offload.enable", boolean),
	inherited(consumerHeartbeat, integer),
	inherited(consumerSession, integer),
	{name: deadLetterCopy, kind: boolean, def: "false"},
	{name: deadLetterTopic, kind: text, check: func(v parsed) error {
		if strings.HasPrefix(v.text, "__") {
			return errors.New("must not start with __")
		}
		return nil
	}},
	inherited("share.assignment.interval.ms", integer),
	inherited("share.assignor.offload.enable", boolean),
	{name: shareOffsetReset, kind: text, def: "latest", check: func(v parsed) error {
		_, err := parseOffsetReset(v.text)
		return err
	}},
	inherited(shareDeliveryLimit, integer),
	inherited(shareHeartbeat, integer),
	{name: shareIsolation, kind: text, def: "read_uncommitted", check: oneOf("read_committed", "read_uncommitted")},
	inherited(shareRecordLocks, integer),
	inherited(shareLockDuration, integer),
	{name: shareRenew, kind: boolean, def: "true"},
	inherited(shareSession, integer),
	inherited(streamsRecoveryLag, long),
	inherited(streamsAssignmentInterval, integer),
	{name: "streams.assignor.name", kind: text, check: oneOf("sticky"), broker: "group.streams.assignors"},
	inherited("streams.assignor.offload.enable", boolean),
	inherited(streamsHeartbeat, integer),
	inherited(streamsInitialDelay, integer),
	inherited(streamsStandbyReplicas, integer),
	inherited("streams.num.warmup.replicas", integer),
	{name: streamsRackAwareTags, kind: list, check: distinctEntries, broker: "group." + streamsRackAwareTags},
	inherited(streamsSession, integer),
	inherited(streamsTaskOffsetInterval, integer),
}

func inherited(name string, kind kmsg.ConfigType) setting {
	return setting{name: name, kind: kind, check: atLeast(0), broker: "group." + name}
}

func groupOverride(name string) *setting {
	if i := slices.IndexFunc(groupOverrides, func(s setting) bool { return s.name == name }); i >= 0 {
		return &groupOverrides[i]
	}
	return nil
}

// boundsOf returns the names of the broker settings for the minimum and maximum of a group's setting. The caller must
// check that they exist.
func boundsOf(name string) (least, most string) {
	protocol, rest, _ := strings.Cut(name, ".")
	rest = strings.TrimPrefix(rest, "num.")
	return "group." + protocol + ".min." + rest, "group." + protocol + ".max." + rest
}

// Timing returns the session timeout and heartbeat interval of a group with the given overrides.
func (c *ConsumerGroups) Timing(group Overrides) (session, heartbeat time.Duration) {
	return c.session.clamp(group[consumerSession]), c.heartbeat.clamp(group[consumerHeartbeat])
}

// clamp returns the default, or a stored value clamped to the bounds, which may have changed since the value was
// checked.
func (r durationRange) clamp(stored string) time.Duration {
	if stored == "" {
		return r.usual
	}
	ms, _ := strconv.Atoi(strings.TrimSpace(stored))
	return min(max(time.Duration(ms)*time.Millisecond, r.least), r.most)
}

// AlterGroup is [Node.AlterTopic] for a group, within the bounds that this node's settings give.
func (n *Node) AlterGroup(old Overrides, alterations []Alteration) (Overrides, error) {
	next, err := alter(old, alterations, groupOverride)
	if err != nil {
		return nil, err
	}
	for _, a := range alterations {
		if value, set := next[a.Name]; set {
			if err := n.checkGroupOverride(a.Name, value); err != nil {
				return nil, err
			}
		}
	}
	for _, protocol := range []string{"consumer", "share", "streams"} {
		session, heartbeat := protocol+".session.timeout.ms", protocol+".heartbeat.interval.ms"
		if n.number("group."+session, next[session]) <= n.number("group."+heartbeat, next[heartbeat]) {
			return nil, fmt.Errorf("%s must be greater than %s", session, heartbeat)
		}
	}
	if size := next.size(); size > maxGroupOverridesBytes {
		return nil, fmt.Errorf("the settings would take %d bytes, and at most %d are stored for a group: shorten or delete some",
			size, maxGroupOverridesBytes)
	}
	return next, nil
}

func (n *Node) checkGroupOverride(name, value string) error {
	s := groupOverride(name)
	if s == nil {
		var names []string
		for _, s := range groupOverrides {
			names = append(names, s.name)
		}
		return fmt.Errorf("unknown group setting %s; the nearest is %s", source.Quote(name), Nearest(name, names))
	}
	if err := n.checkRelease(release.Group, name); err != nil {
		return err
	}
	if source.HasPlaceholder(value) {
		return fmt.Errorf("%s %w", name, errNotFilledIn)
	}
	v, err := s.parse(value)
	if err != nil {
		return fmt.Errorf("%s=%s %w", name, source.Quote(value), err)
	}
	switch least, most := boundsOf(name); {
	case brokerSetting(least) != nil && v.number < n.number(least, ""):
		return fmt.Errorf("%s=%s must be at least the broker's %s, which is %d", name, v.text, least, n.number(least, ""))
	case brokerSetting(most) != nil && v.number > n.number(most, ""):
		return fmt.Errorf("%s=%s must not exceed the broker's %s, which is %d", name, v.text, most, n.number(most, ""))
	}
	return nil
}

// number returns a valid override, or without one the static value of a broker setting.
func (n *Node) number(name, override string) int64 {
	s := n.brokerRow(name)
	v, _ := s.parse(cmp.Or(override, n.static[name], s.def))
	return v.number
}

// DescribeGroup lists a group's settings, defaults included, sorted by name.
func (n *Node) DescribeGroup(d Dynamic, group Overrides) (entries []Entry) {
	for _, s := range groupOverrides {
		var synonyms []Synonym
		v, set := s.lookUp(group, s.name)
		if set {
			synonyms = append(synonyms, Synonym{s.name, &v.text, kmsg.ConfigSourceGroupConfig})
		}
		if parent := n.brokerRow(s.broker); parent != nil {
			s.doc, s.node, s.internal = parent.doc, parent.node, parent.internal
			synonyms = append(synonyms, parent.synonyms(d, n.asWritten(n.static))...)
		} else {
			synonyms = append(synonyms, Synonym{s.name, &s.def, kmsg.ConfigSourceDefaultConfig})
		}
		s.dynamic = true
		if set || !s.internal && !n.lacks(release.Group, s.name) {
			entries = append(entries, s.entry(synonyms))
		}
	}
	return entries
}
