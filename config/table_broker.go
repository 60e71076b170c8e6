package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config/source"
)

// The settings that the checks across rows name in their errors.
const (
	nodeID              = "node.id"
	brokerID            = "broker.id"
	processRoles        = "process.roles"
	quorumVoters        = "controller.quorum.voters"
	quorumBootstrap     = "controller.quorum.bootstrap.servers"
	listeners           = "listeners"
	advertisedListeners = "advertised.listeners"
	protocolMap         = "listener.security.protocol.map"
	interBrokerListener = "inter.broker.listener.name"
	controllerListeners = "controller.listener.names"
)

var identitySettings = []setting{
	{name: nodeID, kind: integer, def: "1", check: atLeast(0),
		doc:  "This node's id, unique in its cluster.",
		node: func(d *Draft, v parsed) { d.ID = ids.Node(v.number) }, current: currentID},
	{name: brokerID, kind: integer, def: "-1", check: atLeast(-1),
		doc:  "The older name of node.id. If both are set they must agree.",
		node: func(d *Draft, v parsed) { d.brokerID = ids.Node(v.number) }, current: currentID},
	{name: "cluster.id", kind: text, def: null, internal: true, check: optionalClusterID,
		doc:  "The id that a new cluster gets, instead of a random one. A cluster keeps the id that it was founded with.",
		node: func(d *Draft, v parsed) { d.NewClusterID = v.text }},
	{name: "broker.rack", kind: text, def: null, check: noQuotesOrComment,
		doc:  "This broker's rack. A partition's replicas are spread over racks.",
		node: func(d *Draft, v parsed) { d.Rack = v.text }},
	{name: processRoles, kind: list, def: null, check: someOf("broker", "controller"),
		doc:  "The node's roles: broker, controller or both. If unset, the node is a broker, and also a controller if it is a voter.",
		node: func(d *Draft, v parsed) { d.roles = v.items }, current: currentRoles},
	{name: quorumVoters, kind: list, check: parses(parseVoters),
		doc: "The voters of the metadata quorum, as ID@HOST:PORT. If there are neither voters nor bootstrap servers, " +
			"this process holds the whole cluster.",
		node: func(d *Draft, v parsed) { d.Voters, _ = parseVoters(v) }, current: currentVoters},
	{name: quorumBootstrap, kind: list,
		doc: "Controllers to ask for the voters, as HOST:PORT, in a cluster whose voters can change while it runs. " +
			"It is ignored if controller.quorum.voters is set.",
		node: func(d *Draft, v parsed) { d.bootstrap = source.NonEmpty(v.items) }},
	{name: InitialControllersSetting, kind: list, def: null, internal: true, check: parses(parseInitialControllers),
		doc: "The voters with which such a cluster is founded, as ID@HOST:PORT. " +
			"It stands for --initial-controllers of kafka-storage format, and if empty for --no-initial-controllers.",
		node: func(d *Draft, v parsed) { d.InitialControllers, _ = parseInitialControllers(v) }},
	{name: quorumAutoJoin, kind: boolean, def: "false",
		doc:  "Whether a controller with bootstrap servers asks for a vote when it starts.",
		node: func(d *Draft, v parsed) { d.AutoJoin = v.on }},
	{name: "log.dir", kind: list, def: "kserve-data", check: oneDirectory,
		doc:  "The data directory, unless log.dirs is set.",
		node: func(d *Draft, v parsed) { d.DataDir = v.text }},
	{name: "log.dirs", kind: list, def: null, check: oneDirectory, // after log.dir, to win
		doc:  "The data directory. Only one may be listed.",
		node: func(d *Draft, v parsed) { d.DataDir = v.text }, current: func(n *Node) string { return n.DataDir }},
}

var listenerSettings = []setting{
	{name: listeners, kind: list, def: plaintext + "://" + defaultAddr, check: parses(parseListeners),
		doc: "Where the node listens, as a list of NAME://HOST:PORT. A single listener may be just HOST:PORT. " +
			"An empty host binds all interfaces, and port 0 binds any free port.",
		node: func(d *Draft, v parsed) { d.Listeners, _ = parseListeners(v) }, current: currentListeners},
	{name: advertisedListeners, kind: list, def: null, check: parses(parseListeners),
		doc: "The address that clients and other brokers are told for each listener. If unset, it is the bound address. " +
			"For a listener on all interfaces, each client is then told an address that suits its connection.",
		node: func(d *Draft, v parsed) { d.advertised, _ = parseListeners(v) }, current: currentAdvertised},
	{name: protocolMap, kind: text, def: "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
		check: parses(parseProtocols),
		doc:   "The security protocol of each listener name, as NAME:PROTOCOL.",
		node:  func(d *Draft, v parsed) { d.protocols, _ = parseProtocols(v) }},
	{name: interBrokerListener, kind: text, def: null,
		doc: "The listener through which brokers replicate. " +
			"If unset, it is the only listener, or else the one that security.inter.broker.protocol names.",
		node: func(d *Draft, v parsed) { d.InterBrokerListener = strings.ToUpper(v.text) }},
	{name: controllerListeners, kind: list, def: null,
		doc: "The listener on which a voter accepts the quorum's connections. " +
			"If unset, a voter binds its own address in controller.quorum.voters.",
		node: func(d *Draft, v parsed) { d.controllerNames = source.SplitList(strings.ToUpper(v.text)) }},
}

var clusterSettings = []setting{
	{name: "auto.create.topics.enable", kind: boolean, def: "true",
		doc:  "Whether asking for the metadata of an unknown topic creates it.",
		node: func(d *Draft, v parsed) { d.AutoCreateTopics = v.on }},
	{name: "delete.topic.enable", kind: boolean, def: "true",
		doc:  "Whether topics can be deleted.",
		node: func(d *Draft, v parsed) { d.DeleteTopics = v.on }},
	{name: "num.partitions", kind: integer, def: "1", check: atLeast(1),
		doc:  "The number of partitions of a topic that is created without one.",
		node: func(d *Draft, v parsed) { d.NumPartitions = int32(v.number) }},
	{name: "default.replication.factor", kind: integer, def: "1", check: between(1, math.MaxInt16),
		doc:  "The replication factor of a topic that is created without one.",
		node: func(d *Draft, v parsed) { d.DefaultReplicationFactor = int16(v.number) }},

	{name: "broker.heartbeat.interval.ms", kind: integer, def: "2000", check: atLeast(1),
		doc:  "How often a broker sends a heartbeat to the controller.",
		node: func(d *Draft, v parsed) { d.HeartbeatInterval = v.millis() }},
	{name: "broker.session.timeout.ms", kind: integer, def: "9000", check: atLeast(1),
		doc:  "How long the controller waits for a broker's heartbeat before it fences that broker.",
		node: func(d *Draft, v parsed) { d.SessionTimeout = v.millis() }},
	{name: "controller.quorum.election.timeout.ms", kind: integer, def: "1000", check: atLeast(1),
		doc:  "How long a voter waits to hear from the quorum's leader before it starts an election.",
		node: func(d *Draft, v parsed) { d.ElectionTimeout = v.millis() }},
	{name: "metadata.log.max.record.bytes.between.snapshots", kind: long, def: "20971520", check: atLeast(1),
		doc:  "How far the metadata log grows before a snapshot replaces it.",
		node: func(d *Draft, v parsed) { d.SnapshotBytes = v.number }},
}

var requestSettings = []setting{
	{name: "fetch.max.bytes", kind: integer, def: "57671680", check: atLeast(1024),
		doc:  "The most record bytes in one fetch response, whatever the client asks for.",
		node: func(d *Draft, v parsed) { d.FetchMaxBytes = int32(v.number) }},
	{name: "max.incremental.fetch.session.cache.slots", kind: integer, def: "1000", check: atLeast(0),
		doc:  "How many fetch sessions a broker keeps.",
		node: func(d *Draft, v parsed) { d.FetchSessionSlots = int(v.number) }},
	{name: "socket.request.max.bytes", kind: integer, def: "104857600", check: atLeast(1),
		doc:  "The largest request. A larger one closes its connection.",
		node: func(d *Draft, v parsed) { d.MaxRequestBytes = int(v.number) }},
	{name: "queued.max.request.bytes", kind: long, def: "-1",
		doc:  "The memory for all clients' requests together; -1 means 32 MiB. One request at a time may exceed it.",
		node: func(d *Draft, v parsed) { d.RequestBudgetBytes = v.number }},
}

// parses turns a parser into a row's check. The row's node function can then ignore that parser's error.
func parses[T any](parse func(parsed) (T, error)) func(parsed) error {
	return func(p parsed) error {
		_, err := parse(p)
		return err
	}
}

func oneDirectory(p parsed) error {
	switch {
	case len(p.items) == 0:
		return errors.New("must name a directory")
	case len(p.items) > 1:
		return errors.New("lists several directories, but a node has only one: keep one of them")
	}
	return noQuotesOrComment(p)
}

// noQuotesOrComment refuses free text that has quotes or a trailing comment. A properties file has neither, so they would silently
// become part of the value.
func noQuotesOrComment(p parsed) error {
	if strings.HasPrefix(p.text, `"`) || strings.HasPrefix(p.text, "'") || strings.Contains(p.text, " #") {
		return errors.New("has quotes or a comment, which would become part of the value: remove them")
	}
	return nil
}

func optionalClusterID(p parsed) error {
	if p.text == "" {
		return nil
	}
	return CheckClusterID(p.text)
}

// CheckClusterID checks a cluster id. Like Kafka, it accepts more than the 22 characters of a UUID. Its error lacks a
// subject.
func CheckClusterID(id string) error {
	const longest = 255
	if len(id) > longest || !source.IsWord(id, "-_.+/=:") {
		return fmt.Errorf("must be 1 to %d ASCII letters, digits and -_.+/=: without quotes: correct it", longest)
	}
	return nil
}

func currentID(n *Node) string { return strconv.Itoa(int(n.ID)) }

func currentRoles(n *Node) string {
	switch {
	case !n.IsBroker:
		return "controller"
	case !n.IsNetworked() || n.QuorumAddr != "":
		return "broker,controller"
	default:
		return "broker"
	}
}

func currentVoters(n *Node) string {
	entries := make([]string, len(n.Voters))
	for i, v := range n.Voters {
		entries[i] = strconv.Itoa(int(v.ID)) + "@" + v.Addr
	}
	return strings.Join(entries, ",")
}

func currentListeners(n *Node) string {
	entries := listenerStrings(n.Listeners)
	if n.quorumListener != "" {
		entries = append(entries, n.quorumListener)
	}
	return strings.Join(entries, ",")
}

func currentAdvertised(n *Node) string { return strings.Join(listenerStrings(n.Advertised), ",") }
