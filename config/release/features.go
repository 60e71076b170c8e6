package release

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MetadataVersion is the feature that numbers Kafka's own steps. Its level decides the levels that the other features start at.
const MetadataVersion = "metadata.version"

// kraftVersion is not chosen by a level. It follows from how the quorum was founded.
const kraftVersion = "kraft.version"

// metadataVersions names the levels of metadata.version, from level 1 on.
var metadataVersions = [...]string{
	"3.0-IV1", "3.1-IV0", "3.2-IV0", "3.3-IV0", "3.3-IV1", "3.3-IV2", "3.3-IV3", "3.4-IV0", "3.5-IV0", "3.5-IV1", "3.5-IV2",
	"3.6-IV0", "3.6-IV1", "3.6-IV2", "3.7-IV0", "3.7-IV1", "3.7-IV2", "3.7-IV3", "3.7-IV4", "3.8-IV0", "3.9-IV0",
	"4.0-IV0", "4.0-IV1", "4.0-IV2", "4.0-IV3", "4.1-IV0", "4.1-IV1", "4.2-IV0", "4.2-IV1", "4.3-IV0", "4.4-IV0", "4.4-IV1", "4.4-IV2",
}

// featureLevels lists the levels of the other features, by name and then by level.
var featureLevels = [...]struct {
	name  string
	level int16
	since Release // the first release that supports it
	// startsFrom is the lowest metadata.version with which a new cluster starts at this level.
	startsFrom int16
}{
	{"eligible.leader.replicas.version", 1, V4_0, 26},
	{"group.version", 1, V4_0, 22},
	{kraftVersion, 1, V3_9, 21},
	{"share.version", 1, V4_1, 28},
	{"share.version", 2, V4_4, 31},
	{"streams.version", 1, V4_2, 29},
	{"transaction.version", 2, V4_0, 24},
}

// Feature is the range of levels that a release supports of one feature (KIP-584).
type Feature struct {
	Name     string
	Min, Max int16
}

// Features lists the features that the release announces, by name. Those before 3.3 have none.
func (r Release) Features() (features []Feature) {
	if r.Before(V3_3) {
		return nil
	}
	for _, l := range featureLevels {
		if !r.Before(l.since) {
			features = slices.DeleteFunc(features, func(f Feature) bool { return f.Name == l.name })
			features = append(features, Feature{Name: l.name, Max: l.level})
		}
	}
	metadata := Feature{MetadataVersion, 1, metadataLevel(r.String())}
	if !r.Before(V4_0) {
		metadata.Min = metadataLevel(V3_3.String())
	}
	features = append(features, metadata)
	slices.SortFunc(features, func(a, b Feature) int { return strings.Compare(a.Name, b.Name) })
	return features
}

// Feature returns the release's range for a feature, which is 0 to 0 if it lacks the feature.
func (r Release) Feature(name string) Feature {
	for _, f := range r.Features() {
		if f.Name == name {
			return f
		}
	}
	return Feature{Name: name}
}

// metadataLevel returns the level that a name such as 3.7-IV2 stands for, the last one of a release such as 3.7, or else 0.
func metadataLevel(name string) int16 {
	r, err := Parse(name)
	for i, known := range slices.Backward(metadataVersions[:]) {
		if known == name || err == nil && strings.HasPrefix(known, r.String()+"-") {
			return int16(i + 1)
		}
	}
	return 0
}

// Levels holds levels of features by name.
type Levels map[string]int16

// Levels returns the levels that a new cluster of the release starts with. It leaves out kraft.version.
func (r Release) Levels() Levels { return levelsWith(r.Feature(MetadataVersion).Max) }

// levelsWith returns the levels that a new cluster starts with, given its metadata.version.
func levelsWith(metadataVersion int16) Levels {
	levels := Levels{MetadataVersion: metadataVersion}
	for _, l := range featureLevels {
		if metadataVersion >= l.startsFrom {
			levels[l.name] = l.level
		} else if _, listed := levels[l.name]; !listed {
			levels[l.name] = 0
		}
	}
	delete(levels, kraftVersion)
	return levels
}

// ParseLevels reads entries written as FEATURE=LEVEL, and checks them against the release. The level of metadata.version may
// be a name such as 3.9 or 3.7-IV2. As in Kafka, it brings the levels of the features that are not named. The error lacks a subject.
func (r Release) ParseLevels(entries []string) (Levels, error) {
	levels := Levels{}
	for _, entry := range entries {
		name, level, err := r.parseLevel(entry)
		if err != nil {
			return nil, err
		}
		if _, repeated := levels[name]; repeated {
			return nil, fmt.Errorf("names %s twice: keep one", name)
		}
		levels[name] = level
	}
	if metadataVersion, named := levels[MetadataVersion]; named {
		for name, level := range levelsWith(metadataVersion) {
			if _, named := levels[name]; !named && r.Feature(name).Max > 0 {
				levels[name] = level
			}
		}
	}
	return levels, nil
}

func (r Release) parseLevel(entry string) (name string, level int16, _ error) {
	name, text, paired := strings.Cut(entry, "=")
	name, text = strings.TrimSpace(name), strings.TrimSpace(text)
	n, err := strconv.ParseInt(text, 10, 16)
	level = int16(n)
	if err != nil && name == MetadataVersion {
		level, err = metadataLevel(text), nil
	}
	switch f := r.Feature(name); {
	case !paired || err != nil:
		return "", 0, errors.New("must give each feature as NAME=LEVEL, such as transaction.version=1")
	case name == kraftVersion:
		return "", 0, errors.New("names kraft.version, which follows from how the voters are given: leave it out")
	case f.Max == 0:
		return "", 0, fmt.Errorf("names the feature %.100q, which Kafka %v does not have: leave it out", name, r)
	case name == MetadataVersion && (level < f.Min || level > f.Max):
		return "", 0, fmt.Errorf("must give %s a level from %d (%s) to %d (%s)",
			name, f.Min, metadataVersions[f.Min-1], f.Max, metadataVersions[f.Max-1])
	case level < f.Min || level > f.Max:
		return "", 0, fmt.Errorf("must give %s a level from %d to %d", name, f.Min, f.Max)
	}
	return name, level, nil
}
