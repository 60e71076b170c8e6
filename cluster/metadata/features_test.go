package metadata

import (
	"encoding/hex"
	"errors"
	"testing"
)

func TestFeatureLevelsSurviveASnapshot(t *testing.T) {
	off := &FeatureSet{Name: GroupVersion, Epoch: 3}
	if got, want := hex.EncodeToString(Encode([]Record{off})), "0218201a"+hex.EncodeToString([]byte(GroupVersion))+"0006"; got != want {
		t.Errorf("encoded as %s, want %s", got, want)
	}
	build := func(records []Record) *Draft {
		d := Empty().Edit()
		decoded, err := decode(Encode(records))
		for _, r := range decoded {
			err = errors.Join(err, d.Apply(r))
		}
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	// The snapshot has these two in the other order.
	f := build(build([]Record{&FeatureSet{TransactionVersion, 1, 2}, off}).records()).Features
	if f.Epoch() != 3 || f.Level(GroupVersion) != 0 || f.Level(TransactionVersion) != 1 || f.Level(MetadataVersion) != 33 {
		t.Errorf("got %+v", f)
	}
}
