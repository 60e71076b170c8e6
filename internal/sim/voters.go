package sim

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// bootstrapServers returns the setting with which the nodes of a dynamic quorum find it. It names the first voters and
// the first two brokers, and is never brought up to date.
func (c *Cluster) bootstrapServers() string {
	var addrs []string
	for i := range c.layout.Controllers {
		addrs = append(addrs, c.host(FirstController+ids.Node(i))+":9093")
	}
	for id := range ids.Node(min(c.layout.Brokers, 2)) {
		addrs = append(addrs, c.host(id+1)+":9093")
	}
	return "controller.quorum.bootstrap.servers=" + strings.Join(addrs, ",")
}

// dynamicSettings returns the settings that make the machine a controller of a dynamic quorum, with a vote or without.
func (m *Machine) dynamicSettings() []string {
	listeners := "listeners=CONTROLLER://" + m.Host + ":9093"
	if m.ID < FirstController {
		listeners += fmt.Sprintf(",%v://%s", config.Protocol{SASL: m.cluster.layout.Secured}, m.Addr())
	}
	return []string{"controller.quorum.voters", m.cluster.bootstrapServers(), "controller.listener.names=CONTROLLER", listeners}
}

// Voters returns the voters of a dynamic quorum by the newest metadata, in ascending order.
func (c *Cluster) Voters() (voters []ids.Node) {
	for _, v := range c.Metadata().Controllers.Voters() {
		voters = append(voters, v.ID)
	}
	return voters
}

// DirectoryID returns the id of the machine's data directory, or zero if it has none.
func (m *Machine) DirectoryID() [16]byte {
	identity, _ := datadir.ReadIdentity(m.Disk, DataDir) // A directory that cannot be read has no id.
	return identity.DirectoryID
}

// AddVoterRequest returns the request that gives the machine a vote.
func (m *Machine) AddVoterRequest() *kmsg.AddRaftVoterRequest {
	return &kmsg.AddRaftVoterRequest{
		VoterID: int32(m.ID), VoterDirectoryID: m.DirectoryID(),
		Listeners: []kmsg.AddRaftVoterRequestListener{{Name: "CONTROLLER", Host: m.Host, Port: 9093}},
	}
}

// RemoveVoterRequest returns the request that takes the machine's vote away.
func (m *Machine) RemoveVoterRequest() *kmsg.RemoveRaftVoterRequest {
	voter, _ := m.cluster.Metadata().Controllers.Find(m.ID)
	return &kmsg.RemoveRaftVoterRequest{VoterID: int32(m.ID), VoterDirectoryID: voter.Directory}
}
