package protocol

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Frame limits. Each API gets what its largest legitimate request needs and no more. A
// larger frame closes the connection.
const (
	// fixedFrame suits requests without lists: it has room for a few strings of the greatest length.
	fixedFrame = 128 << 10
	// loginFrame suits the largest tokens in use. It bounds every frame before a login.
	loginFrame = 64 << 10
	// listFrame suits requests that name up to 100,000 topics or partitions, at 40 bytes each.
	listFrame = 4 << 20
	// fetchFrame suits 100,000 partitions, each in a topic of its own and with every tagged field.
	fetchFrame = 8 << 20
	// recordsFrame leaves the limit to ServerOptions.MaxFrameBytes.
	recordsFrame = math.MaxInt32
)

// api is what the broker accepts of one kind of request.
type api struct {
	min, max int16
	maxFrame int
	shape    string // as shape.go describes
}

// lookupAPI reads the version table, which has a row for each API that has a handler.
func lookupAPI(key kmsg.Key) (api, bool) {
	row, ok := apis[key]
	return row, ok
}

// NewestVersion returns the newest version of an API that is served.
func NewestVersion(key kmsg.Key) int16 { return apis[key].max }

var apis = map[kmsg.Key]api{
	kmsg.Produce:                      {3, 13, recordsFrame, "s 6 [{s@3-12 16@13+ [{4 b}]}]"},
	kmsg.Fetch:                        {4, 18, fetchFrame, "#0:s 4@4-14 #1:{12} 13 4@7+ 4@7+ [{s@4-12 16@13+ [{4 4@9+ 8 4@12+ 8@5+ 4 #0:16 #1:8}]}] [{s@7-12 16@13+ [4]}]@7+ s@11+"},
	kmsg.ListOffsets:                  {1, 11, listFrame, "4 1@2+ [{s [{4 4@4+ 8}]}] 4@10+"},
	kmsg.Metadata:                     {0, 13, listFrame, "[{16@10+ s}] 1@4+ 1@8-10 1@8+"},
	kmsg.ApiVersions:                  {0, 5, fixedFrame, "s@3+ s@3+ s@5+ 4@5+"},
	kmsg.CreateTopics:                 {0, 7, listFrame, "[{s 6 [{4 [4]}] [{s s}]}] 4 1@1+"},
	kmsg.DeleteTopics:                 {0, 6, listFrame, "[s]@0-5 [{s 16}]@6+ 4"},
	kmsg.InitProducerID:               {0, 5, fixedFrame, "s 4 8@3+ 2@3+"},
	kmsg.OffsetForLeaderEpoch:         {2, 4, listFrame, "4@3+ [{s [{12}]}]"},
	kmsg.DescribeConfigs:              {0, 4, listFrame, "[{1 s [s]}] 1@1+ 1@3+"},
	kmsg.DescribeLogDirs:              {1, 5, listFrame, "[{s [4]}]"},
	kmsg.CreatePartitions:             {0, 3, listFrame, "[{s 4 [{[4]}]}] 5"},
	kmsg.DescribeCluster:              {0, 2, fixedFrame, "1 1@1+ 1@2+"},
	kmsg.ElectLeaders:                 {0, 2, listFrame, "1@1+ [{s [4]}] 4"},
	kmsg.AlterPartitionAssignments:    {0, 1, listFrame, "4 1@1+ [{s [{4 [4]}]}]"},
	kmsg.ListPartitionReassignments:   {0, 0, listFrame, "4 [{s [4]}]"},
	kmsg.IncrementalAlterConfigs:      {0, 1, listFrame, "[{1 s [{s 1 s}]}] 1"},
	kmsg.UnregisterBroker:             {0, 0, fixedFrame, "4"},
	kmsg.DescribeQuorum:               {0, 2, fixedFrame, "[{s [{4}]}]"},
	kmsg.DeleteRecords:                {0, 2, listFrame, "[{s [{12}]}] 4"},
	kmsg.FindCoordinator:              {0, 6, listFrame, "s@0-3 1@1+ [s]@4+"},
	kmsg.JoinGroup:                    {0, 9, listFrame, "s 4 4@1+ s s@5+ s [{s b}] s@8+"},
	kmsg.SyncGroup:                    {0, 5, listFrame, "s 4 s s@3+ s@5+ s@5+ [{s b}]"},
	kmsg.Heartbeat:                    {0, 4, fixedFrame, "s 4 s s@3+"},
	kmsg.LeaveGroup:                   {0, 5, listFrame, "s s@0-2 [{s s s@5+}]@3+"},
	kmsg.OffsetCommit:                 {1, 10, listFrame, "s 4 s s@7+ 8@2-4 [{s@1-9 16@10+ [{12 8@1-1 4@6+ s}]}]"},
	kmsg.OffsetFetch:                  {1, 10, listFrame, "s@1-7 [{s [4]}]@1-7 [{s s@9+ 4@9+ [{s@8-9 16@10+ [4]}]}]@8+ 1@7+"},
	kmsg.OffsetDelete:                 {0, 0, listFrame, "s [{s [{4}]}]"},
	kmsg.ListGroups:                   {0, 5, fixedFrame, "[s]@4+ [s]@5+"},
	kmsg.DescribeGroups:               {0, 6, listFrame, "[s] 1@3+"},
	kmsg.DeleteGroups:                 {0, 3, listFrame, "[s]"},
	kmsg.ConsumerGroupHeartbeat:       {0, 1, listFrame, "s s 4 s s 4 [s] s@1+ s [{16 [4]}]"},
	kmsg.ConsumerGroupDescribe:        {0, 1, listFrame, "[s] 1"},
	kmsg.AddPartitionsToTxn:           {0, 5, listFrame, "s@0-3 8@0-3 2@0-3 [{s [4]}]@0-3 [{s 11 [{s [4]}]}]@4+"},
	kmsg.AddOffsetsToTxn:              {0, 4, fixedFrame, "s 10 s"},
	kmsg.TxnOffsetCommit:              {0, 6, listFrame, "s s 10 4@3+ s@3+ s@3+ [{s@0-5 16@6+ [{12 4@2+ s}]}]"},
	kmsg.EndTxn:                       {0, 5, fixedFrame, "s 11"},
	kmsg.WriteTxnMarkers:              {1, 2, listFrame, "[{11 [{s [4]}] 4 1@2+}]"},
	kmsg.DescribeProducers:            {0, 0, listFrame, "[{s [4]}]"},
	kmsg.DescribeTransactions:         {0, 0, listFrame, "[s]"},
	kmsg.ListTransactions:             {0, 2, listFrame, "[s] [8] 8@1+ s@2+"},
	kmsg.SASLHandshake:                {0, 1, fixedFrame, "s"},
	kmsg.SASLAuthenticate:             {0, 2, loginFrame, "b"},
	kmsg.DescribeACLs:                 {1, 3, fixedFrame, "1 s 1 s s 2"},
	kmsg.CreateACLs:                   {1, 3, listFrame, "[{1 s 1 s s 2}]"},
	kmsg.DeleteACLs:                   {1, 3, listFrame, "[{1 s 1 s s 2}]"},
	kmsg.AlterConfigs:                 {0, 2, listFrame, "[{1 s [{s s}]}] 1"},
	kmsg.DescribeClientQuotas:         {0, 1, fixedFrame, "[{s 1 s}] 1"},
	kmsg.AlterClientQuotas:            {0, 1, listFrame, "[{[{s s}] [{s 9}]}] 1"},
	kmsg.DescribeUserSCRAMCredentials: {0, 0, listFrame, "[{s}]"},
	kmsg.AlterUserSCRAMCredentials:    {0, 0, listFrame, "[{s 1}] [{s 5 b b}]"},
	kmsg.UpdateFeatures:               {0, 2, fixedFrame, "4 [{s 3}] 1@1+"},
	kmsg.ListConfigResources:          {0, 1, fixedFrame, "[1]@1+"},
	kmsg.DescribeTopicPartitions:      {0, 0, listFrame, "[{s}] 4 ?{s 4}"},
}

// advertised is the API's entry in an ApiVersions response.
func (a api) advertised(key kmsg.Key) kmsg.ApiVersionsResponseApiKey {
	entry := kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: a.min, MaxVersion: a.max}
	if key == kmsg.Produce {
		// As in Kafka: librdkafka before 2.11.1 does not compress unless it sees version 0.
		entry.MinVersion = 0
	}
	return entry
}
