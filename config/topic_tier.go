package config

import (
	"errors"
	"fmt"
	"strings"
)

// followsRetention is the value with which a local retention equals the topic's total retention.
const followsRetention = -2

// TopicTier holds a topic's settings for tiered storage. A negative number means no limit.
type TopicTier struct {
	Enabled, CopyDisabled, DeleteOnDisable bool
	LocalMs, LocalBytes                    int64
	CopyLagMs, CopyLagBytes                int64
}

// Uploads reports whether segments go to the tier.
func (t *TopicTier) Uploads() bool { return t.Enabled && !t.CopyDisabled }

// Tiered reports whether a topic's settings have remote.storage.enable, which no broker has a default for.
func (o Overrides) Tiered() bool { return o.isTrue("remote.storage.enable") }

// CopyDisabled reports whether the topic's own settings pause its uploads.
func (o Overrides) CopyDisabled() bool { return o.isTrue("remote.log.copy.disable") }

func (o Overrides) isTrue(name string) bool {
	return strings.EqualFold(strings.TrimSpace(o[name]), "true")
}

// resolveTier replaces the values that stand for another setting's, and caps each limit at the one above it. A topic's
// own settings were checked against each other, but a broker's defaults may have changed since.
func (t *Topic) resolveTier() {
	within := func(n, limit int64) int64 {
		if n == followsRetention || limit >= 0 && (n < 0 || n > limit) {
			return limit
		}
		return n
	}
	tier := &t.Tier
	tier.LocalMs, tier.LocalBytes = within(tier.LocalMs, t.RetentionMs), within(tier.LocalBytes, t.RetentionBytes)
	tier.CopyLagMs, tier.CopyLagBytes = within(tier.CopyLagMs, tier.LocalMs), within(tier.CopyLagBytes, tier.LocalBytes)
	t.Compact = t.Compact && !tier.Enabled
}

// CheckTier checks a topic's settings for tiered storage against each other, against those that it had
// before, and against the node's. The error's text is meant for the client.
func (n *Node) CheckTier(d Dynamic, before, topic Overrides) error {
	t := n.topicAsGiven(d, topic)
	switch was := n.topicAsGiven(d, before).Tier.Enabled; {
	case !t.Tier.Enabled && was && !t.Tier.DeleteOnDisable:
		return errors.New("turning remote.storage.enable off deletes what the tier holds: " +
			"set remote.log.delete.on.disable=true to do so, " +
			"or remote.log.copy.disable=true to keep it and upload no more")
	case !t.Tier.Enabled:
		return nil
	case !was && n.Tier.Store.URL == "":
		return errors.New("remote.storage.enable needs tiered storage: set remote.log.storage.url on every node")
	case t.Compact:
		return errors.New("a compacted topic cannot be tiered: set cleanup.policy=delete, or leave remote.storage.enable off")
	}
	return errors.Join(t.Tier.checkLocal("ms", t.Tier.LocalMs, t.RetentionMs),
		t.Tier.checkLocal("bytes", t.Tier.LocalBytes, t.RetentionBytes))
}

func (t *TopicTier) checkLocal(unit string, local, total int64) error {
	switch {
	case local == followsRetention:
	case total >= 0 && (local < 0 || local > total):
		return fmt.Errorf("local.retention.%s=%d keeps more than retention.%[1]s=%[3]d: lower the one, or raise the other",
			unit, local, total)
	case t.CopyDisabled && local != total:
		return fmt.Errorf("with remote.log.copy.disable=true, local.retention.%s must be -2 or equal to retention.%[1]s", unit)
	}
	return nil
}
