package protocol

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestShareFetchIsEncodedAsKmsgDoes(t *testing.T) {
	for version := APIs()[kmsg.ShareFetch].MinVersion; version <= APIs()[kmsg.ShareFetch].MaxVersion; version++ {
		body := &kmsg.ShareFetchResponse{
			Version: version, ThrottleMillis: 1, ErrorCode: 2, ErrorMessage: new("top"), AcquisitionLockTimeoutMillis: 3,
			Topics: []kmsg.ShareFetchResponseTopic{{TopicID: [16]byte{4}, Partitions: []kmsg.ShareFetchResponseTopicPartition{
				{
					Partition: 5, ErrorCode: 6, ErrorMessage: new("fetch"), AcknowledgeErrorCode: 7, AcknowledgeErrorMessage: new("acknowledge"),
					CurrentLeader: kmsg.ShareFetchResponseTopicPartitionCurrentLeader{LeaderID: 8, LeaderEpoch: 9},
				},
				{AcquiredRecords: []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{{FirstOffset: 10, LastOffset: 11, DeliveryCount: 12}}},
			}}},
			NodeEndpoints: []kmsg.ShareFetchResponseNodeEndpoint{{NodeID: 13, Host: "host", Port: 14, Rack: new("rack")}},
		}
		region := inMemory(200)
		outline, holes := appendOutline(nil, nil, body, []Region{nil, region})
		got := slices.Insert(outline, holes[0].at, region.data...)

		body.Topics[0].Partitions[0].Records = []byte{}
		if err := copyRecords(body, []Region{nil, region}); err != nil {
			t.Fatal(err)
		}
		if want := body.AppendTo(nil); !bytes.Equal(got, want) {
			t.Errorf("version %d: got %x, want %x", version, got, want)
		}
	}
}
