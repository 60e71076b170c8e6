package metadata

import (
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config/release"
)

// Feature is the name of one of Kafka's feature flags (KIP-584). Its finalized level tells clients which protocols
// they may use.
type Feature string

// The features that brokers announce.
const (
	EligibleLeadersVersion Feature = "eligible.leader.replicas.version"
	GroupVersion           Feature = "group.version"
	KRaftVersion           Feature = "kraft.version"
	MetadataVersion        Feature = "metadata.version"
	ShareVersion           Feature = "share.version"
	StreamsVersion         Feature = "streams.version"
	TransactionVersion     Feature = "transaction.version"
)

// FeatureRange is the levels that a feature has in Kafka 4.4.
type FeatureRange struct {
	Name     Feature
	Min, Max int16
}

// SupportedFeatures lists the features that brokers announce, by name.
func SupportedFeatures() []FeatureRange {
	return []FeatureRange{
		{EligibleLeadersVersion, 0, 1},
		{GroupVersion, 0, 1},
		{KRaftVersion, 0, 1},
		{MetadataVersion, 7, 33},
		{ShareVersion, 0, 2},
		{StreamsVersion, 0, 1},
		{TransactionVersion, 0, 2},
	}
}

// FeaturesOf is [SupportedFeatures] for a broker that acts as a release.
func FeaturesOf(r release.Release) (features []FeatureRange) {
	if r == release.Newest {
		return SupportedFeatures()
	}
	for _, f := range r.Features() {
		features = append(features, FeatureRange{Feature(f.Name), f.Min, f.Max})
	}
	return features
}

// Highest returns a feature's highest level, which is 0 for one that is not supported.
func (f Feature) Highest() int16 {
	for _, supported := range SupportedFeatures() {
		if supported.Name == f {
			return supported.Max
		}
	}
	return 0
}

// OnlyRises reports whether a feature's level cannot be lowered. kserve works alike at every level of such a feature.
func (f Feature) OnlyRises() bool { return f == MetadataVersion || f == EligibleLeadersVersion }

// defaultLevel returns a feature's level where no record has set it. These are the levels of format 1, and
// never change: any later feature or level is off until the controller has seen every node support it.
func (f Feature) defaultLevel() int16 {
	switch f {
	case EligibleLeadersVersion, GroupVersion:
		return 1
	case TransactionVersion:
		return 2
	case MetadataVersion:
		return 33
	}
	return 0
}

// Features holds the finalized levels.
type Features struct {
	levels map[Feature]int16
	epoch  int64
	// dynamicQuorum is kraft.version. That is a fact about this cluster's own nodes, which a [Controllers] record
	// states. No [FeatureSet] does, so neither a reset nor a backup touches it.
	dynamicQuorum bool
}

// Level returns a feature's finalized level.
func (f Features) Level(name Feature) int16 {
	if name == KRaftVersion && f.dynamicQuorum {
		return 1
	}
	if level, set := f.levels[name]; set {
		return level
	}
	return name.defaultLevel()
}

// LevelIn returns the level that a broker which acts as a release announces. What is stored does not depend on the release, so
// the level is lowered to the highest that the release knows, and if no record has set it, to the one that the release starts with.
func (f Features) LevelIn(r release.Release, name Feature) int16 {
	if r == release.Newest {
		return f.Level(name)
	}
	if initial, has := r.Levels()[string(name)]; has && !f.IsSet(name) {
		return min(f.Level(name), initial)
	}
	return min(f.Level(name), r.Feature(string(name)).Max)
}

// IsSet reports whether a record has set the feature's level.
func (f Features) IsSet(name Feature) bool {
	_, set := f.levels[name]
	return set
}

// Epoch returns the finalized features epoch, which rises with every change of a level. A client believes the broker
// with the higher epoch.
func (f Features) Epoch() int64 { return max(f.epoch, 1) + int64(f.Level(KRaftVersion)) }

func (f Features) records() (records []Record) {
	for _, name := range slices.Sorted(maps.Keys(f.levels)) {
		records = append(records, &FeatureSet{name, f.levels[name], f.epoch})
	}
	return records
}

// FeatureSet finalizes one feature's level, and sets the epoch of all.
type FeatureSet struct {
	Name  Feature
	Level int16
	Epoch int64
}

func (*FeatureSet) kind() kind { return kindFeature }

// Fields implements [wire.Struct].
func (r *FeatureSet) Fields(c *wire.Codec) {
	c.String((*string)(&r.Name))
	wire.Int(c, &r.Level)
	wire.Int(c, &r.Epoch)
}

// apply notes no change: handlers read the levels whenever they need them.
func (r *FeatureSet) apply(d *Draft) error {
	levels := map[Feature]int16{}
	maps.Copy(levels, d.Features.levels)
	levels[r.Name] = r.Level
	d.Features.levels, d.Features.epoch = levels, r.Epoch
	return nil
}
