package metadata

import (
	"encoding/hex"
	"reflect"
	"testing"
)

func TestQuotasAreStoredUntilNoneIsLeft(t *testing.T) {
	entity := QuotaEntity{User: QuotaName{true, "u"}, Client: QuotaName{Present: true}}
	set := &QuotaSet{entity, QuotaValues{ConsumerByteRate: 2}}
	stored := Encode([]Record{set})
	if got, want := hex.EncodeToString(stored), "02162a"+"020275"+"0200"+"0000"+"00"+"80808080808080808001"+"000000"; got != want {
		t.Errorf("encoded as %s, want %s", got, want)
	}
	if read, err := decode(stored); err != nil || !reflect.DeepEqual(read, []Record{set}) {
		t.Errorf("read back as %v, %v", read, err)
	}
	d := Empty().Edit()
	if err := d.Apply(set); err != nil || !reflect.DeepEqual(d.records()[1:], []Record{set}) {
		t.Errorf("the snapshot holds %v, %v", d.records(), err)
	}
	before := d.Quotas
	if err := d.Apply(&QuotaSet{Entity: entity}); err != nil || !d.Quotas.Empty() {
		t.Errorf("%d entities still have quotas, %v", d.Quotas.Len(), err)
	}
	if before.Of(entity) != set.Values {
		t.Error("the removal changed an earlier image")
	}
}
