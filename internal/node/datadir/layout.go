package datadir

import (
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
)

// A process that runs several nodes gives each a subdirectory, named by one of these prefixes and the node's id.
const (
	brokerPrefix     = "broker"
	controllerPrefix = "controller"
)

// FirstControllerID is the id of the first controller-only node of such a process. It is high, so that
// brokers can be added without reaching it.
const FirstControllerID ids.Node = 1001

// A NodeSlot is a node's place in a cluster that has yet to start.
type NodeSlot struct {
	ID            ids.Node
	Broker, Votes bool
	// Dir is the node's subdirectory of the data directory, or "" if the node has the data directory itself.
	Dir string
}

// BrokerDir returns the name of a broker's subdirectory.
func BrokerDir(id ids.Node) string { return brokerPrefix + strconv.Itoa(int(id)) }

// ControllerDir returns the name of a controller's subdirectory.
func ControllerDir(id ids.Node) string { return controllerPrefix + strconv.Itoa(int(id)) }

// NodeOfDir returns the node whose subdirectory has the given name.
func NodeOfDir(name string) (ids.Node, bool) {
	for _, prefix := range []string{brokerPrefix, controllerPrefix} {
		if digits, found := strings.CutPrefix(name, prefix); found {
			id, err := strconv.ParseUint(digits, 10, 31)
			return ids.Node(id), err == nil
		}
	}
	return 0, false
}
