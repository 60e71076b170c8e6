package kafkatool

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/cli/serveflags"
)

// declareQuorumFlags declares the flags with which kafka-storage formats a node for a dynamic quorum.
func (l *call) declareQuorumFlags() {
	l.Bool("standalone", false, "Found the cluster with this node as its only voter.")
	l.String("initial-controllers", "", "Found the cluster with these voters, as ID@HOST:PORT:DIRECTORY_ID,...")
	l.Bool("no-initial-controllers", false, "Join a cluster that other nodes found.")
	l.alias("standalone", "s")
	l.alias("initial-controllers", "I")
	l.alias("no-initial-controllers", "N")
}

// initialControllers returns the value of initial.controllers that the flags stand for, or nil if they leave the node
// as its settings describe it.
func (l *call) initialControllers(file *string, node *config.Node) (*string, error) {
	standalone, none, list := l.isOn("standalone"), l.isOn("no-initial-controllers"), l.Lookup("initial-controllers").Value.String()
	switch {
	case standalone && none || list != "" && (standalone || none):
		return nil, errors.New("give at most one of --standalone, --initial-controllers and --no-initial-controllers")
	case standalone && len(node.Voters) > 1:
		return nil, errors.New("--standalone does not go with several controller.quorum.voters: drop it")
	case list != "" && len(node.Voters) > 0:
		return nil, errors.New("--initial-controllers does not go with controller.quorum.voters: " +
			"set controller.quorum.bootstrap.servers in its place")
	case list != "":
	case !node.UsesBootstrapServers():
		return nil, nil
	case !standalone && !none && node.QuorumAddr != "" && len(node.InitialControllers) == 0:
		return nil, errors.New("this controller has no controller.quorum.voters, so say how its cluster begins: " +
			"give --standalone, --initial-controllers or --no-initial-controllers")
	case !standalone && !none:
		return nil, nil
	}
	flags := serveflags.Flags{Config: file, Set: []string{config.InitialControllersSetting + "=" + list}}
	node, _, err := flags.Settings(os.Environ())
	if err != nil {
		return nil, err
	}
	addr, _ := node.QuorumAdvertisedAddr()
	listed := slices.ContainsFunc(node.InitialControllers, func(c config.InitialController) bool { return c.ID == node.ID })
	switch {
	case standalone && addr == "":
		return nil, errors.New("--standalone is for a controller: give the node that role and a controller listener, or drop the flag")
	case standalone:
		list = fmt.Sprintf("%d@%s", node.ID, addr)
	case list != "" && addr != "" && !listed:
		return nil, fmt.Errorf("--initial-controllers lacks controller %d: add it, or give --no-initial-controllers", node.ID)
	}
	return &list, nil
}
