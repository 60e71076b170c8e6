package kafkatool

import (
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/config/release"
)

// levelFlags are the flags with which kafka-storage chooses the levels of a new cluster's features.
type levelFlags struct {
	releaseVersion *string
	features       *[]string
}

func (l *call) declareLevelFlags() levelFlags {
	f := levelFlags{
		releaseVersion: l.String("release-version", "", "Start with the levels of features that this release has, such as 3.9 or 4.0-IV1."),
		features:       l.repeated("A level to start with, as NAME=LEVEL.", "feature", "f"),
	}
	l.alias("release-version", "r")
	return f
}

// levels returns the chosen levels, which must be valid both for the release that the node acts as and for the newest.
func (f levelFlags) levels(actsAs release.Release) (release.Levels, error) {
	// The level of kraft.version follows from the flags for the quorum, which scripts give along with it.
	entries := slices.DeleteFunc(slices.Clone(*f.features), func(entry string) bool {
		return entry == "kraft.version=0" || entry == "kraft.version=1"
	})
	if *f.releaseVersion != "" {
		entries = append(entries, release.MetadataVersion+"="+*f.releaseVersion)
	}
	levels, err := actsAs.ParseLevels(entries)
	if err == nil {
		_, err = release.Newest.ParseLevels(entries)
	}
	if err != nil {
		return nil, fmt.Errorf("--release-version with --feature %w", err)
	}
	return levels, nil
}
