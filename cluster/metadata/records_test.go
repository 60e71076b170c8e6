package metadata

import (
	"encoding/hex"
	"reflect"
	"testing"

	"github.com/kserve-broker/kserve/config"
)

func TestGroupSettingsAreStoredUntilNoneIsLeft(t *testing.T) {
	set := &GroupOverrides{Group: "g", Overrides: config.Overrides{"k": "w"}}
	if got, want := hex.EncodeToString(Encode([]Record{set})), "02100e026702026b0277"; got != want {
		t.Errorf("encoded as %s, want %s", got, want)
	}
	d := Empty().Edit()
	if err := d.Apply(set); err != nil || !reflect.DeepEqual(d.records()[1:], []Record{set}) {
		t.Errorf("the snapshot holds %v, %v", d.records(), err)
	}
	if err := d.Apply(&GroupOverrides{Group: "g"}); err != nil || d.ConfiguredGroups() != 0 {
		t.Errorf("%d groups still have settings, %v", d.ConfiguredGroups(), err)
	}
}
