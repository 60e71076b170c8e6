package share

import (
	"encoding/hex"
	"testing"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

var pinnedKey = Key{"g", metadata.PartitionID{Topic: metadata.UUID{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, Index: 3}}

// The expected bytes are those that Kafka 4.4's own classes write.
func TestTheStoredBytesAreKafkas(t *testing.T) {
	batches := []StateBatch{{8, 9, Acknowledged, 10}}
	for name, tc := range map[string]struct {
		record     coordinator.Record
		key, value string
	}{
		"a snapshot": {
			snapshot{progress{1, 3, 4, 5, batches}, 2, 6, 7}.record(pinnedKey),
			"00000001670102030405060708090a0b0c0d0e0f1000000003",
			"0000000000010000000200000003000000000000000400000000000000060000000000000007" +
				"020000000000000008000000000000000902000a0001000400000005",
		},
		"an update without a count": {
			progress{1, 3, 4, UnknownCount, batches}.updateRecord(pinnedKey),
			"00010001670102030405060708090a0b0c0d0e0f1000000003",
			"000000000001000000030000000000000004020000000000000008000000000000000902000a0000",
		},
	} {
		if key, value := hex.EncodeToString(tc.record.Key), hex.EncodeToString(tc.record.Value); key != tc.key || value != tc.value {
			t.Errorf("%s is stored as %s = %s", name, key, value)
		}
	}
}

func TestAKeyHasTheShardThatItHasInKafka(t *testing.T) {
	if shard := coordinator.ShardAmong(pinnedKey.String(), 50); shard != 49 {
		t.Errorf("%s is on shard %d, want 49", pinnedKey, shard)
	}
	withColons := Key{"a:b:", pinnedKey.Partition}
	if got, err := ParseKey(withColons.String()); got != withColons {
		t.Errorf("%s is read back as %s, %v", withColons, got, err)
	}
}
