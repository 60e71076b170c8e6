package sim

import (
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/broker"
	"github.com/kserve-broker/kserve/internal/node/fleet"
	"github.com/kserve-broker/kserve/protocol"
)

// Machine is a process that runs one node of a [Cluster].
type Machine struct {
	Process
	ID ids.Node

	cluster    *Cluster
	oldRelease bool // see Layout.OldRelease
}

func (c *Cluster) newMachine(id ids.Node, host string) *Machine {
	l := c.layout
	m := &Machine{ID: id, cluster: c}
	m.Process = Process{
		T: c.T, Net: c.Net, Host: host, History: c.History, Disk: newDisk(l.Windows), Windows: l.Windows,
		Options: fleet.Options{Simulate: m.simulate}, ended: c.learn,
	}
	m.defaults = slices.Concat(m.layoutSettings(), l.Settings)
	return m
}

// layoutSettings returns the settings that follow from the machine's place in the layout.
func (m *Machine) layoutSettings() []string {
	layout := m.cluster.layout
	pairs := []string{fmt.Sprint("node.id=", m.ID), "log.dirs=" + DataDir, "controller.quorum.voters=" + m.cluster.voters()}
	if m.ID >= FirstController {
		pairs = append(pairs, "process.roles=controller")
	} else {
		pairs = append(pairs, "listeners="+config.Protocol{SASL: layout.Secured}.String()+"://"+m.Addr())
		if int(m.ID) <= len(layout.Racks) {
			pairs = append(pairs, "broker.rack="+layout.Racks[m.ID-1])
		}
	}
	if layout.Dynamic {
		pairs = append(append(pairs, m.dynamicSettings()...), config.InitialControllersSetting+"="+m.cluster.voters())
	}
	if layout.Secured {
		pairs = append(pairs, "cluster.secret=known to the nodes alone", "super.users=User:"+Admin,
			config.UserPrefix+Admin+"="+AdminPassword)
	}
	if layout.Tiered {
		pairs = append(pairs, "remote.log.storage.url=file:///tier")
	}
	return pairs
}

// simulate gives a starting node the cluster's object store, the layout's interceptor and the machine's release.
func (m *Machine) simulate(o *broker.Options) {
	if m.oldRelease {
		o.Support = new(metadata.Support)
	}
	if o.Store != nil {
		o.Store = objstore.Watched(storeView{m.cluster.Store, m.killed, &m.cluster.storeWrites})
	}
	if wrap := m.cluster.layout.Intercept; wrap != nil {
		o.Intercept = func(mux *protocol.Mux, image func() *metadata.Image) { wrap(mux, m.ID, image) }
	}
}

// Addr returns the address of the broker's listener.
func (m *Machine) Addr() string { return m.Host + ":9092" }

// Ready returns why the node cannot serve, or nil.
func (m *Machine) Ready() error {
	if !m.Running() {
		return fmt.Errorf("node %d is not running", m.ID)
	}
	return m.Fleet.Ready()
}
