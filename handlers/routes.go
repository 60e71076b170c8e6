package handlers

import (
	"github.com/kserve-broker/kserve/protocol"
)

// Routes returns a Mux with the handler of every API in b.APIs, listed here in the order of their keys. It changes
// nothing in b, so it may be called while b serves.
func Routes(b *Broker) *protocol.Mux {
	mux := protocol.NewMux(b.APIs)
	mux.Intercept(b.withRequestQuota(mux.Serve))
	protocol.Route(mux, b.produceWithQuota)             // 0
	protocol.Route(mux, b.fetchInAnyFormat)             // 1
	protocol.Route(mux, b.listOffsets)                  // 2
	protocol.Route(mux, b.metadata)                     // 3
	protocol.Route(mux, b.offsetCommit)                 // 8
	protocol.Route(mux, b.offsetFetch)                  // 9
	protocol.Route(mux, b.findCoordinator)              // 10
	protocol.Route(mux, b.joinGroup)                    // 11
	protocol.Route(mux, b.heartbeat)                    // 12
	protocol.Route(mux, b.leaveGroup)                   // 13
	protocol.Route(mux, b.syncGroup)                    // 14
	protocol.Route(mux, b.describeGroups)               // 15
	protocol.Route(mux, b.listGroups)                   // 16
	protocol.RouteLogin(mux)                            // 17 and 36
	protocol.Route(mux, b.apiVersions(mux))             // 18
	protocol.Route(mux, b.createTopics)                 // 19
	protocol.Route(mux, b.deleteTopics)                 // 20
	protocol.Route(mux, b.deleteRecords)                // 21
	protocol.Route(mux, b.initProducerID)               // 22
	protocol.Route(mux, b.offsetForLeaderEpoch)         // 23
	protocol.Route(mux, b.addPartitionsToTxn)           // 24
	protocol.Route(mux, b.addOffsetsToTxn)              // 25
	protocol.Route(mux, b.endTxn)                       // 26
	protocol.Route(mux, b.writeTxnMarkers)              // 27
	protocol.Route(mux, b.txnOffsetCommit)              // 28
	protocol.Route(mux, b.describeACLs)                 // 29
	protocol.Route(mux, b.createACLs)                   // 30
	protocol.Route(mux, b.deleteACLs)                   // 31
	protocol.Route(mux, b.describeConfigs)              // 32
	protocol.Route(mux, b.alterConfigs)                 // 33
	protocol.Route(mux, b.alterReplicaLogDirs)          // 34
	protocol.Route(mux, b.describeLogDirs)              // 35
	protocol.Route(mux, b.createPartitions)             // 37
	protocol.Route(mux, b.createDelegationToken)        // 38
	protocol.Route(mux, b.renewDelegationToken)         // 39
	protocol.Route(mux, b.expireDelegationToken)        // 40
	protocol.Route(mux, b.describeDelegationToken)      // 41
	protocol.Route(mux, b.deleteGroups)                 // 42
	protocol.Route(mux, b.electLeaders)                 // 43
	protocol.Route(mux, b.incrementalAlterConfigs)      // 44
	protocol.Route(mux, b.alterPartitionReassignments)  // 45
	protocol.Route(mux, b.listPartitionReassignments)   // 46
	protocol.Route(mux, b.offsetDelete)                 // 47
	protocol.Route(mux, b.describeClientQuotas)         // 48
	protocol.Route(mux, b.alterClientQuotas)            // 49
	protocol.Route(mux, b.describeUserScramCredentials) // 50
	protocol.Route(mux, b.alterUserScramCredentials)    // 51
	protocol.Route(mux, b.describeQuorum)               // 55
	protocol.Route(mux, b.updateFeatures)               // 57
	protocol.Route(mux, b.describeCluster)              // 60
	protocol.Route(mux, b.describeProducers)            // 61
	protocol.Route(mux, b.unregisterBroker)             // 64
	protocol.Route(mux, b.describeTransactions)         // 65
	protocol.Route(mux, b.listTransactions)             // 66
	protocol.Route(mux, b.consumerGroupHeartbeat)       // 68
	protocol.Route(mux, b.consumerGroupDescribe)        // 69
	protocol.Route(mux, b.getTelemetrySubscriptions)    // 71
	protocol.Route(mux, b.pushTelemetry)                // 72
	protocol.Route(mux, b.listConfigResources)          // 74
	protocol.Route(mux, b.describeTopicPartitions)      // 75
	protocol.Route(mux, b.shareGroupHeartbeat)          // 76
	protocol.Route(mux, b.shareGroupDescribe)           // 77
	protocol.Route(mux, b.shareFetch)                   // 78
	protocol.Route(mux, b.shareAcknowledge)             // 79
	protocol.Route(mux, b.addRaftVoter)                 // 80
	protocol.Route(mux, b.removeRaftVoter)              // 81
	protocol.Route(mux, b.initializeShareGroupState)    // 83
	protocol.Route(mux, b.readShareGroupState)          // 84
	protocol.Route(mux, b.writeShareGroupState)         // 85
	protocol.Route(mux, b.deleteShareGroupState)        // 86
	protocol.Route(mux, b.readShareGroupStateSummary)   // 87
	protocol.Route(mux, b.streamsGroupHeartbeat)        // 88
	protocol.Route(mux, b.streamsGroupDescribe)         // 89
	protocol.Route(mux, b.describeShareGroupOffsets)    // 90
	protocol.Route(mux, b.alterShareGroupOffsets)       // 91
	protocol.Route(mux, b.deleteShareGroupOffsets)      // 92
	protocol.Route(mux, b.streamsDescriptionUpdate)     // 93
	protocol.Route(mux, b.unregisterController)         // 94
	mux.ActAs(b.Config.Release)
	return mux
}
