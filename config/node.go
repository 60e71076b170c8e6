// Package config turns what a user wrote, under Kafka's names, into the typed settings of a node and of its topics.
// One table, in the files table_*.go, gives each setting its type, default, bounds and description. The same table
// answers DescribeConfigs and generates docs/configuration.md. Package source reads the files and variables that the
// values come from.
//
// It is part of the broker's insides and may change in any release.
package config

import (
	"net"
	"strconv"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config/release"
	"github.com/kserve-broker/kserve/config/source"
)

// Voter is a member of the metadata quorum, and the address at which it listens for the others.
type Voter struct {
	ID   ids.Node
	Addr string
}

// Listener is a named address. An empty Host binds all interfaces, and Port 0 any free port.
type Listener struct {
	Name string
	Host string // without brackets
	Port int
	// Automatic marks an advertised address that the user did not give. Other nodes dial Host, while each client is
	// told an address that it can reach.
	Automatic bool
}

// Addr returns the address as HOST:PORT.
func (l Listener) Addr() string { return net.JoinHostPort(l.Host, strconv.Itoa(l.Port)) }

// String returns the listener as Kafka's settings write it, NAME://HOST:PORT.
func (l Listener) String() string { return l.Name + "://" + l.Addr() }

// Node holds one node's static settings. It comes from [Load], and does not change once the node runs.
type Node struct {
	ID       ids.Node
	IsBroker bool // false for a node that is only a controller
	Rack     string
	DataDir  string
	Voters   []Voter // of a static quorum

	// QuorumBootstrap has the addresses at which the node asks for the voters. It is empty if Voters is not.
	QuorumBootstrap    []string
	InitialControllers []InitialController
	AutoJoin           bool // a controller asks for a vote when it starts

	Release       release.Release // the Kafka that clients see
	InitialLevels release.Levels  // those that the user has chosen for a new cluster; see [Node.InitialLevel]
	SwitchedOff   SwitchedOff

	NewClusterID string // for a cluster that this node founds; empty for a random one
	InContainer  bool   // so that a client may be on the other side of a published port

	Listeners           []Listener // for clients and other brokers; never the quorum's
	Advertised          []Listener // one for each of Listeners, in the same order; Port 0 means as bound
	InterBrokerListener string     // the name of one of Listeners
	QuorumAddr          string     // where a controller binds; empty for any other node, and for one that is alone
	QuorumAdvertised    Listener   // where nodes in other processes reach QuorumAddr

	AutoCreateTopics         bool
	DeleteTopics             bool
	NumPartitions            int32
	DefaultReplicationFactor int16
	MinInsyncReplicas        int // the static value, which the controller records as the cluster's default

	HeartbeatInterval time.Duration
	SessionTimeout    time.Duration
	ElectionTimeout   time.Duration
	SnapshotBytes     int64

	ReplicaLagTime               time.Duration
	ReplicaFetchWait             time.Duration
	ReplicaFetchBackoff          time.Duration
	ReplicaSocketTimeout         time.Duration
	CheckpointInterval           time.Duration
	ReplicaFetchMinBytes         int32
	ReplicaFetchMaxBytes         int32
	ReplicaFetchResponseMaxBytes int32

	ReplicaLagMessages      int64 // 0: no limit
	RackAwareFetch          bool  // consumers are sent to a follower in their rack
	ControlledShutdown      bool
	AutoLeaderRebalance     bool
	LeaderImbalanceInterval time.Duration

	Cleanup Cleanup
	Tier    Tier

	// ProcessBrokers is how many brokers run in this process, if it holds the whole cluster.
	ProcessBrokers                  int
	OffsetsTopic, TransactionsTopic InternalTopic
	ShareCoordinator                ShareCoordinator
	CoordinatorWriteTimeout         time.Duration
	Groups                          Groups
	ConsumerGroups                  ConsumerGroups
	ShareGroups                     ShareGroups
	StreamsGroups                   StreamsGroups
	Transactions                    Transactions

	Security Security

	FromEnvironment []FromVariable // sorted by setting

	FetchMaxBytes      int32
	FetchSessionSlots  int
	MaxRequestBytes    int
	RequestBudgetBytes int64
	Limits             Limits

	older          *olderSettings    // nil if Release is the newest
	shareEnabled   bool              // group.share.enable is true
	knownListeners []string          // its own, and those that its settings show other nodes to have
	static         map[string]string // every value that the user gave, by name; copies of a Node share it
	written        map[string]string // those of them that providers filled in, with their placeholders
	providers      source.Providers
	quorumListener string // the entry of listeners that QuorumAddr comes from, if any
}
