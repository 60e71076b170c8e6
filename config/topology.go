package config

import (
	"cmp"
	"fmt"
	"os"
	"slices"
)

// resolveID reconciles node.id with its older name.
func (d *Draft) resolveID() error {
	switch {
	case d.brokerID < 0:
	case !d.isSet(nodeID):
		d.ID = d.brokerID
	case d.brokerID != d.ID:
		return d.Errorf(nodeID, "differs from %s: remove one of them", d.Cite(brokerID))
	}
	return nil
}

// resolveRoles decides whether the node is a broker and whether it votes.
func (d *Draft) resolveRoles() error {
	own := slices.IndexFunc(d.Voters, func(v Voter) bool { return v.ID == d.ID })
	if own >= 0 {
		d.QuorumAddr = d.Voters[own].Addr
		d.QuorumAdvertised.Host, d.QuorumAdvertised.Port, _ = splitAddr(d.QuorumAddr)
	}
	controller := slices.Contains(d.roles, "controller")
	d.IsBroker = len(d.roles) == 0 || slices.Contains(d.roles, "broker")
	if len(d.Voters) == 2 {
		d.Warnf("%s lists two voters, which cannot fail over, as each needs the other for a majority: use one or three",
			d.Cite(quorumVoters))
	}
	if err := d.resolveBootstrap(); err != nil {
		return err
	}
	switch {
	case len(d.roles) == 0 || len(d.QuorumBootstrap) > 0:
	case len(d.Voters) == 0 && (!controller || !d.IsBroker):
		return d.Errorf(processRoles, "makes this node part of a larger cluster: list its voters in %s (--voters), or set %s",
			quorumVoters, quorumBootstrap)
	case len(d.Voters) > 0 && controller && own < 0:
		return d.Errorf(processRoles, "makes node %d a controller, but %s does not list it: add it, or change the node id",
			d.ID, d.Cite(quorumVoters))
	case !controller && own >= 0:
		return d.Errorf(processRoles, "makes node %d only a broker, but %s lists it: add the role controller, or change the node id",
			d.ID, d.Cite(quorumVoters))
	}
	return nil
}

// moveIntoContainer adapts a loaded node to a container. A voter without a controller listener then
// binds all interfaces, as the address behind its name changes when its network is connected again.
func (n *Node) moveIntoContainer() {
	n.InContainer = true
	if host, port, ok := splitAddr(n.QuorumAddr); ok && n.quorumListener == "" && !isLoopback(host) {
		n.QuorumAddr = Listener{Port: port}.Addr()
	}
}

// resolveListeners checks the listeners against each other, separates the quorum's listener from the others, and gives
// each of the others its advertised address.
func (d *Draft) resolveListeners() error {
	switch {
	case d.isSet(listeners):
	case d.IsBroker:
		d.Listeners[0].Name = d.defaultListener
	default:
		d.Listeners = nil
	}
	if err := cmp.Or(d.takeQuorumListener(), d.assignProtocols(), d.checkPorts()); err != nil {
		return err
	}
	switch {
	case !d.IsBroker && len(d.Listeners) > 0:
		return d.Errorf(listeners, "has %s, but a node that is only a controller serves no clients: keep only those in %s",
			d.Listeners[0].Name, controllerListeners)
	case !d.IsBroker:
		d.InterBrokerListener = ""
		return nil
	case len(d.Listeners) == 0:
		return d.Errorf(listeners, "leaves a broker no listener for clients: add one that is not in %s", controllerListeners)
	}
	if err := d.chooseInterBrokerListener(); err != nil {
		return err
	}
	return d.advertise()
}

// assignProtocols finds the protocol of each listener in use. The quorum's is PLAINTEXT unless mapped.
func (d *Draft) assignProtocols() error {
	s := &d.Security
	s.Protocols = map[string]Protocol{}
	for _, l := range d.Listeners {
		protocol, mapped := d.protocols[l.Name]
		switch {
		case mapped:
		case l.Name == d.defaultListener && (d.unnamed || !d.isSet(listeners)):
			protocol = l.Name
		default:
			return d.Errorf(listeners, "has %s, whose protocol is not known: add %[1]s:PLAINTEXT to %s", l.Name, protocolMap)
		}
		s.Protocols[l.Name] = protocolNamed(protocol)
	}
	if d.IsNetworked() && len(d.controllerNames) > 0 {
		s.QuorumListener = d.controllerNames[0]
		s.Protocols[s.QuorumListener] = protocolNamed(d.protocols[s.QuorumListener])
	}
	return nil
}

// takeQuorumListener removes the controller listeners from Listeners. A voter binds the first.
func (d *Draft) takeQuorumListener() error {
	for _, name := range d.controllerNames {
		i := findListener(d.Listeners, name)
		if i < 0 {
			continue
		}
		l := d.Listeners[i]
		d.Listeners = slices.Delete(d.Listeners, i, i+1)
		switch {
		case !d.IsNetworked() || d.quorumListener != "":
		case d.QuorumAddr == "":
			return d.Errorf(listeners, "has the controller listener %s, but %s does not list node %d: "+
				"remove the listener, or change the node id", name, d.Cite(quorumVoters), d.ID)
		case l.Port == 0:
			return d.Errorf(listeners, "gives the controller listener %s port 0, where no other node could find it: "+
				"give it a fixed port, which is that of its entry if %s is set", name, quorumVoters)
		default:
			d.QuorumAddr, d.quorumListener = l.Addr(), l.String()
		}
	}
	return nil
}

func (d *Draft) checkPorts() error {
	host, port, _ := splitAddr(d.QuorumAddr)
	for i, l := range d.Listeners {
		if l.Collides(Listener{Host: host, Port: port}) {
			return d.Errorf(listeners, "has %s on port %d, where this voter listens for the quorum: give each its own port", l.Name, l.Port)
		}
		if j := slices.IndexFunc(d.Listeners[:i], l.Collides); j >= 0 {
			return d.Errorf(listeners, "has both %s and %s on port %d: give each its own port", d.Listeners[j].Name, l.Name, l.Port)
		}
	}
	return nil
}

func (d *Draft) chooseInterBrokerListener() error {
	switch {
	case d.InterBrokerListener != "":
	case len(d.Listeners) == 1:
		d.InterBrokerListener = d.Listeners[0].Name
	default:
		d.InterBrokerListener = d.interBrokerProtocol
	}
	if findListener(d.Listeners, d.InterBrokerListener) < 0 {
		return d.Errorf(interBrokerListener, "must name one of %s, other than a controller listener", d.Cite(listeners))
	}
	if p := d.Security.Protocols[d.InterBrokerListener]; d.isSet(interBrokerProtocol) && p.String() != d.interBrokerProtocol {
		return d.Errorf(interBrokerProtocol, "cannot be honoured, as brokers replicate through %s, which is %v: "+
			"remove it, or add such a listener", d.InterBrokerListener, p)
	}
	return nil
}

func (d *Draft) advertise() error {
	const unreachable = "at which no client can reach it"
	for _, a := range d.advertised {
		switch {
		case slices.Contains(d.controllerNames, a.Name): // it is in QuorumAdvertised, unless the list of voters says where the node is
		case findListener(d.Listeners, a.Name) < 0:
			return d.Errorf(advertisedListeners, "has %s, which is not among %s: use the same names in both", a.Name, d.Cite(listeners))
		case a.Host != "" && isWildcard(a.Host):
			return d.Errorf(advertisedListeners, "advertises %s at %s, %s: use a host name or a routable address",
				a.Name, a.Host, unreachable)
		}
	}
	for _, bound := range d.Listeners {
		l := bound
		if i := findListener(d.advertised, l.Name); i >= 0 {
			l = d.advertised[i]
		}
		if isWildcard(l.Host) {
			l.Automatic = isWildcard(bound.Host)
			var err error
			l.Host, err = d.hostForPeers(bound)
			if err != nil {
				return fmt.Errorf("find the host name to advertise for listener %s: %w: set %s", l.Name, err, advertisedListeners)
			}
		}
		d.Advertised = append(d.Advertised, l)
	}
	return nil
}

// hostForPeers returns the host at which the other nodes are most likely to reach a listener.
func (d *Draft) hostForPeers(bound Listener) (string, error) {
	switch {
	case !isWildcard(bound.Host):
		return bound.Host, nil
	case !d.IsNetworked():
		return "127.0.0.1", nil // they are all in this process
	case !isWildcard(d.QuorumAdvertised.Host):
		return d.QuorumAdvertised.Host, nil
	}
	return os.Hostname()
}
