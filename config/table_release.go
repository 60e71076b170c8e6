package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config/release"
)

// The settings that choose which Kafka the node is, and what that offers.
const (
	KafkaVersion         = "kafka.version"
	InitialFeatureLevels = "initial.feature.levels"
)

var releaseSettings = []setting{
	{name: KafkaVersion, kind: text, def: "4.4", internal: true, byName: true,
		doc: "The release of Apache Kafka that clients see, from 2.8 on: its API versions, features and settings."},
	{name: InitialFeatureLevels, kind: list, internal: true, byName: true,
		doc: "The levels of features that a new cluster starts with, as NAME=LEVEL. " +
			"metadata.version also takes a release such as 3.9, and brings the levels of that release with it."},
	{name: "group.coordinator.rebalance.protocols", kind: list, def: "classic,consumer,streams", check: rebalanceProtocols,
		doc: "The protocols that groups may use: classic, which must be listed, consumer and streams.",
		node: func(d *Draft, v parsed) {
			listed := strings.Split(strings.ToLower(v.text), ",")
			d.SwitchedOff.Consumer, d.SwitchedOff.Streams = !slices.Contains(listed, "consumer"), !slices.Contains(listed, "streams")
		}},
	{name: shareEnable, kind: boolean, def: null, internal: true,
		doc:  "With false, this broker refuses share groups. With true, a cluster that acts as Kafka 4.1 has them from the start.",
		node: func(d *Draft, v parsed) { d.SwitchedOff.Share, d.shareEnabled = !v.on, v.on }},
}

const shareEnable = "group.share.enable"

// SwitchedOff names the group protocols that a broker's settings turn off, whatever the levels of their features are.
type SwitchedOff struct {
	Consumer, Share, Streams bool
}

func rebalanceProtocols(p parsed) error {
	listed := strings.Split(strings.ToLower(p.text), ",")
	// Kafka still accepts share, which once turned share groups on.
	isUnknown := func(name string) bool {
		return !slices.Contains([]string{"classic", "consumer", "share", "streams"}, name)
	}
	if !slices.Contains(listed, "classic") || slices.ContainsFunc(listed, isUnknown) {
		return errors.New("must list classic, and may add consumer and streams")
	}
	return nil
}

// resolveRelease comes before the other settings are read, since their defaults depend on it.
func (d *Draft) resolveRelease() (err error) {
	if v, given := d.Given[KafkaVersion]; given {
		d.Release, err = release.Parse(strings.TrimSpace(v.Text))
		if err != nil {
			return d.Errorf(KafkaVersion, "%w", err)
		}
	}
	if d.Release != release.Newest {
		d.older = newOlderSettings(d.Release)
	}
	if v, given := d.Given[InitialFeatureLevels]; given {
		d.InitialLevels, err = d.Release.ParseLevels(parsed{text: strings.TrimSpace(v.Text)}.entries())
		if err != nil {
			return d.Errorf(InitialFeatureLevels, "%w", err)
		}
	}
	return nil
}

// InitialLevel returns the level of a feature that a new cluster starts with. It reports false for one that no level chooses.
func (n *Node) InitialLevel(feature string) (level int16, ok bool) {
	if level, chosen := n.InitialLevels[feature]; chosen {
		return min(level, n.Release.Feature(feature).Max), true // kafka-storage may have chosen it for a newer release
	}
	if feature == "share.version" && n.shareEnabled {
		return n.Release.Feature(feature).Max, true
	}
	level, ok = n.Release.Levels()[feature]
	return level, ok
}
