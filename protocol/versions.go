package protocol

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Frame limits. Decoding can take many times a frame's size, so each API gets what its largest
// legitimate request needs and no more. A larger frame closes the connection.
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
}

// lookupAPI is the version table. It has a row for each API that has a handler.
func lookupAPI(key kmsg.Key) (api, bool) {
	row, ok := map[kmsg.Key]api{
		kmsg.Produce:                      {3, 13, recordsFrame},
		kmsg.Fetch:                        {4, 18, fetchFrame},
		kmsg.ListOffsets:                  {1, 11, listFrame},
		kmsg.Metadata:                     {0, 13, listFrame},
		kmsg.ApiVersions:                  {0, 5, fixedFrame},
		kmsg.CreateTopics:                 {0, 7, listFrame},
		kmsg.DeleteTopics:                 {0, 6, listFrame},
		kmsg.InitProducerID:               {0, 5, fixedFrame},
		kmsg.OffsetForLeaderEpoch:         {2, 4, listFrame},
		kmsg.DescribeConfigs:              {0, 4, listFrame},
		kmsg.DescribeLogDirs:              {1, 5, listFrame},
		kmsg.CreatePartitions:             {0, 3, listFrame},
		kmsg.DescribeCluster:              {0, 2, fixedFrame},
		kmsg.ElectLeaders:                 {0, 2, listFrame},
		kmsg.AlterPartitionAssignments:    {0, 1, listFrame},
		kmsg.ListPartitionReassignments:   {0, 0, listFrame},
		kmsg.IncrementalAlterConfigs:      {0, 1, listFrame},
		kmsg.UnregisterBroker:             {0, 0, fixedFrame},
		kmsg.DescribeQuorum:               {0, 2, fixedFrame},
		kmsg.DeleteRecords:                {0, 2, listFrame},
		kmsg.FindCoordinator:              {0, 6, listFrame},
		kmsg.JoinGroup:                    {0, 9, listFrame},
		kmsg.SyncGroup:                    {0, 5, listFrame},
		kmsg.Heartbeat:                    {0, 4, fixedFrame},
		kmsg.LeaveGroup:                   {0, 5, listFrame},
		kmsg.OffsetCommit:                 {1, 10, listFrame},
		kmsg.OffsetFetch:                  {1, 10, listFrame},
		kmsg.OffsetDelete:                 {0, 0, listFrame},
		kmsg.ListGroups:                   {0, 5, fixedFrame},
		kmsg.DescribeGroups:               {0, 6, listFrame},
		kmsg.DeleteGroups:                 {0, 3, listFrame},
		kmsg.ConsumerGroupHeartbeat:       {0, 1, listFrame},
		kmsg.ConsumerGroupDescribe:        {0, 1, listFrame},
		kmsg.AddPartitionsToTxn:           {0, 5, listFrame},
		kmsg.AddOffsetsToTxn:              {0, 4, fixedFrame},
		kmsg.TxnOffsetCommit:              {0, 6, listFrame},
		kmsg.EndTxn:                       {0, 5, fixedFrame},
		kmsg.WriteTxnMarkers:              {1, 2, listFrame},
		kmsg.DescribeProducers:            {0, 0, listFrame},
		kmsg.DescribeTransactions:         {0, 0, listFrame},
		kmsg.ListTransactions:             {0, 2, listFrame},
		kmsg.SASLHandshake:                {0, 1, fixedFrame},
		kmsg.SASLAuthenticate:             {0, 2, loginFrame},
		kmsg.DescribeACLs:                 {1, 3, fixedFrame},
		kmsg.CreateACLs:                   {1, 3, listFrame},
		kmsg.DeleteACLs:                   {1, 3, listFrame},
		kmsg.AlterConfigs:                 {0, 2, listFrame},
		kmsg.DescribeClientQuotas:         {0, 1, fixedFrame},
		kmsg.AlterClientQuotas:            {0, 1, listFrame},
		kmsg.DescribeUserSCRAMCredentials: {0, 0, listFrame},
		kmsg.AlterUserSCRAMCredentials:    {0, 0, listFrame},
		kmsg.UpdateFeatures:               {0, 2, fixedFrame},
		kmsg.ListConfigResources:          {0, 1, fixedFrame},
		kmsg.DescribeTopicPartitions:      {0, 0, listFrame},
	}[key]
	return row, ok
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
