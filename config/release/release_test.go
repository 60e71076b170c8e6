package release

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Release{"4.4": Newest, "2.8": Oldest, "3.6": V3_6, "3.6.2": V3_6, "4.0.0": V4_0} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s is read as %v (%v)", text, got, err)
		}
	}
	for _, text := range []string{"", "3", "2.7", "2.9", "3.10", "4.5", "3.6.", "3.6.x", "3.6.2.1", "3.6-IV2", "latest"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestTheTablesNameOnlyKnownReleases(t *testing.T) {
	for _, table := range []string{apisText, settingsText} {
		for releases, fields := range lines(table) {
			if releases.last < Newest || releases.first < releases.last {
				t.Errorf("the line for %v has the releases %d to %d", fields, releases.first, releases.last)
			}
		}
	}
	for _, fields := range lines(apisText) {
		if name := kmsg.NameForKey(number(fields[0])); name != fields[1] {
			t.Errorf("the key of %v is that of %s", fields, name)
		}
	}
}

// franz-go's tables were made from Kafka's source, and ours by asking brokers.
func TestFranzGoKnowsTheSameReleases(t *testing.T) {
	for r := Newest; r <= Oldest; r++ {
		theirs := kversion.FromString(r.String())
		for key, versions := range r.APIs() {
			// Before 4.0, franz-go lists the APIs of a broker with ZooKeeper.
			if newest, has := theirs.LookupMaxKeyVersion(key.Int16()); newest != versions.Max && (has || !r.Before(V4_0)) {
				t.Errorf("%v: %s ends at version %d, and for franz-go at %d", r, key.Name(), versions.Max, newest)
			}
		}
		var features []Feature
		theirs.EachSupportedFeature(func(name string, least, most int16) { features = append(features, Feature{name, least, most}) })
		slices.SortFunc(features, func(a, b Feature) int { return strings.Compare(a.Name, b.Name) })
		if !slices.Equal(r.Features(), features) {
			t.Errorf("%v has the features %v, and for franz-go %v", r, r.Features(), features)
		}
		theirs.EachFinalizedFeature(func(name string, level int16) {
			if ours := r.Levels()[name]; ours != level && name != kraftVersion {
				t.Errorf("%v starts %s at level %d, and for franz-go at %d", r, name, ours, level)
			}
		})
	}
}

func TestParseLevels(t *testing.T) {
	const elr, group, share, streams, txn = "eligible.leader.replicas.version", "group.version", "share.version", "streams.version", "transaction.version"
	for text, want := range map[string]Levels{
		"":                                       {},
		"group.version=0, transaction.version=1": {group: 0, txn: 1},
		"metadata.version=3.9":                   {MetadataVersion: 21, elr: 0, group: 0, share: 0, streams: 0, txn: 0},
		"metadata.version=4.0-IV1":               {MetadataVersion: 23, elr: 0, group: 1, share: 0, streams: 0, txn: 0},
		"metadata.version=28":                    {MetadataVersion: 28, elr: 1, group: 1, share: 1, streams: 0, txn: 2},
		"share.version=1,metadata.version=4.1.2": {MetadataVersion: 27, elr: 1, group: 1, share: 1, streams: 0, txn: 2},
	} {
		got, err := Newest.ParseLevels(strings.FieldsFunc(text, func(r rune) bool { return r == ',' }))
		if !maps.Equal(got, want) || err != nil {
			t.Errorf("%s gives %v (%v), want %v", text, got, err, want)
		}
	}
	for _, tc := range []struct {
		release    Release
		text, want string
	}{
		{Newest, "group.version", "NAME=LEVEL"},
		{Newest, "group.version=on", "NAME=LEVEL"},
		{Newest, "group.version=2", "from 0 to 1"},
		{Newest, "group.version=-1", "from 0 to 1"},
		{Newest, "group.version=0,group.version=1", "twice"},
		{Newest, "groups=1", "does not have"},
		{Newest, "kraft.version=1", "voters"},
		{Newest, "metadata.version=3.2", "from 7 (3.3-IV3) to 33 (4.4-IV2)"},
		{Newest, "metadata.version=4.0-IV9", "from 7"},
		{V3_9, "metadata.version=4.0", "to 21 (3.9-IV0)"},
		{V3_9, "group.version=1", "Kafka 3.9 does not have"},
		{V3_2, "metadata.version=3.2", "Kafka 3.2 does not have"},
	} {
		if _, err := tc.release.ParseLevels(strings.Split(tc.text, ",")); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%v, %s: got %v, want an error with %q", tc.release, tc.text, err, tc.want)
		}
	}
}
