package config

// This file decides how a node finds the metadata quorum: through a fixed list of voters, or through bootstrap
// servers, in which case the voters can change while the cluster runs (KIP-853).

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
)

const (
	// InitialControllersSetting is the setting that kafka-storage's flags for a dynamic quorum stand for.
	InitialControllersSetting = "initial.controllers"
	// MaxVoters is the largest quorum of any use, as every voter slows every change.
	MaxVoters = 9

	quorumAutoJoin = "controller.quorum.auto.join.enable"
)

// InitialController is a voter with which a dynamic quorum is founded.
type InitialController struct {
	Voter
	// Directory is the directory id that the user gave it, or zero. The node draws its own all the same, so that a disk
	// which is wiped and formatted again does not pass for the old one.
	Directory [16]byte
}

// IsNetworked reports whether the node's settings lead it to other nodes. Otherwise it is its own quorum, and no other
// node can join it.
func (n *Node) IsNetworked() bool { return len(n.Voters) > 0 || len(n.QuorumBootstrap) > 0 }

// QuorumAddrs returns the addresses at which the node's settings say that voters are.
func (n *Node) QuorumAddrs() []string {
	addrs := slices.Clone(n.QuorumBootstrap)
	for _, v := range n.FirstVoters() {
		if !slices.Contains(addrs, v.Addr) {
			addrs = append(addrs, v.Addr)
		}
	}
	return addrs
}

// FirstVoters returns the voters by the node's settings. They count until the metadata lists the voters.
func (n *Node) FirstVoters() []Voter {
	voters := slices.Clone(n.Voters)
	for _, c := range n.InitialControllers {
		voters = append(voters, c.Voter)
	}
	return voters
}

// UsesBootstrapServers reports whether the settings have bootstrap servers in place of a list of voters. The node is
// alone all the same if it is its only bootstrap server, and has not been formatted for a dynamic quorum.
func (n *Node) UsesBootstrapServers() bool {
	return len(n.Voters) == 0 && n.static[quorumBootstrap] != ""
}

// parseInitialControllers reads a list of ID@HOST:PORT:DIRECTORY_ID, in which the directory ids may be left out.
func parseInitialControllers(p parsed) ([]InitialController, error) {
	var all []InitialController
	var plain []string
	for _, entry := range p.entries() {
		var c InitialController
		colon := strings.LastIndexByte(entry, ':')
		id, err := base64.RawURLEncoding.DecodeString(entry[colon+1:])
		if colon >= 0 && err == nil && len(id) == len(c.Directory) {
			entry, c.Directory = entry[:colon], [16]byte(id)
		}
		all, plain = append(all, c), append(plain, entry)
	}
	voters, err := parseVoterEntries(plain)
	if err != nil {
		return nil, err
	}
	if len(voters) > MaxVoters {
		return nil, fmt.Errorf("has %d entries, but a quorum has at most %d voters", len(voters), MaxVoters)
	}
	for i, v := range voters {
		all[i].Voter = v
	}
	return all, nil
}

// resolveBootstrap decides whether the node finds its quorum through the bootstrap servers.
func (d *Draft) resolveBootstrap() error {
	formatted := d.isSet(InitialControllersSetting)
	switch {
	case len(d.InitialControllers) > 0 && len(d.Voters) > 0:
		d.Warnf("%s is ignored, because %s fixes the voters: to let them change, set %s in its place",
			InitialControllersSetting, d.Cite(quorumVoters), quorumBootstrap)
		d.InitialControllers = nil
		return nil
	case len(d.InitialControllers) > 0 && len(d.bootstrap) == 0:
		return d.Errorf(InitialControllersSetting, "needs %s: list the controllers' addresses there", quorumBootstrap)
	case len(d.Voters) > 0 || len(d.bootstrap) == 0:
		return nil
	case d.IsBroker && !formatted && d.bootstrapsFromItself():
		return nil // Kafka's own server.properties describes a node that is alone.
	}
	for _, entry := range d.bootstrap {
		host, port, ok := splitAddr(entry)
		if !ok || host == "" || port == 0 {
			return d.Errorf(quorumBootstrap, "has the entry %s, which is not HOST:PORT with a host and a fixed port", source.Quote(entry))
		}
		d.QuorumBootstrap = append(d.QuorumBootstrap, Listener{Host: host, Port: port}.Addr())
	}
	if err := d.resolveDynamicRole(); err != nil {
		return err
	}
	if !formatted && d.bootstrapsFromItself() {
		// Nobody else could found the cluster.
		d.InitialControllers = []InitialController{{Voter: Voter{d.ID, d.QuorumAdvertised.Addr()}}}
	}
	return nil
}

// resolveDynamicRole finds the controller listener of a node that has bootstrap servers. A node with such a listener
// is a controller: it can be given a vote.
func (d *Draft) resolveDynamicRole() error {
	own, listens := d.controllerListener(d.Listeners)
	controller := slices.Contains(d.roles, "controller")
	initial := slices.ContainsFunc(d.InitialControllers, func(c InitialController) bool { return c.ID == d.ID })
	switch {
	case !listens && (controller || initial):
		return d.Errorf(quorumBootstrap, "leaves controller %d without an address: name its listener in %s, and add that to %s",
			d.ID, controllerListeners, listeners)
	case !listens:
		return nil
	case len(d.roles) > 0 && !controller:
		return d.Errorf(listeners, "has the controller listener %s, but %s makes the node only a broker: "+
			"remove the listener, or add the role controller", own.Name, d.Cite(processRoles))
	}
	d.QuorumAddr = own.Addr()
	if given, ok := d.controllerListener(d.advertised); ok && !isWildcard(given.Host) && given.Port != 0 {
		own = given
	}
	if isWildcard(own.Host) {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("find the host name to advertise for listener %s: %w: set %s", own.Name, err, advertisedListeners)
		}
		own.Host, own.Automatic = host, true
	}
	d.QuorumAdvertised = own
	return nil
}

// controllerListener returns the first of the controller listeners that a list has.
func (d *Draft) controllerListener(all []Listener) (Listener, bool) {
	for _, name := range d.controllerNames {
		if i := findListener(all, name); i >= 0 {
			return all[i], true
		}
	}
	return Listener{}, false
}

// bootstrapsFromItself recognizes the properties files that Kafka ships, whose only bootstrap
// server is the node's own controller listener.
func (d *Draft) bootstrapsFromItself() bool {
	host, port, ok := splitAddr(d.bootstrap[0])
	isOwn := func(l Listener) bool {
		local := host == l.Host || host == "localhost" || host == "127.0.0.1" || host == "::1"
		return local && port == l.Port && slices.Contains(d.controllerNames, l.Name)
	}
	return ok && len(d.bootstrap) == 1 && slices.ContainsFunc(slices.Concat(d.Listeners, d.advertised), isOwn)
}

// QuorumAdvertisedAddr returns where nodes in other processes reach this controller, or "" if they cannot. guessed says
// that the host is only the machine's name.
func (n *Node) QuorumAdvertisedAddr() (addr string, guessed bool) {
	if n.QuorumAdvertised.Host == "" {
		return "", false
	}
	return n.QuorumAdvertised.Addr(), n.QuorumAdvertised.Automatic
}

// QuorumListenerName returns the name by which Kafka's APIs know the quorum's listener.
func (n *Node) QuorumListenerName() string { return cmp.Or(n.Security.QuorumListener, "CONTROLLER") }
