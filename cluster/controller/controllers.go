package controller

// This file keeps the metadata's list of controllers true to the quorum and to what its nodes say of themselves.

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// maxFormerVoters bounds the controllers that have lost their vote and have not been unregistered. Past it, those with
// the lowest ids are unregistered.
const maxFormerVoters = 32

// RecordedVoters returns the voters of a dynamic quorum. It also reports whether this node runs on another directory
// or at another address than the metadata has for it, as every node in a copy of the cluster does.
func (c *Controller) RecordedVoters() (_ quorum.VoterList, moved bool) {
	image := c.Store.Image()
	all := &image.Controllers
	if !all.Dynamic() {
		return quorum.VoterList{}, false
	}
	own, registered := all.Find(c.Config.ID)
	addr, guessed := c.Config.QuorumAdvertisedAddr()
	broker := image.Broker(c.Config.ID)
	moved = image.IsCopy(c.Directory()) ||
		registered && addr != "" && !guessed && addr != own.Addr ||
		!own.Votes && broker != nil && broker.PeerAddr() != c.PeerAddr
	return quorum.VoterList{Epoch: all.Epoch, Changes: all.VoterChanges, Voters: all.Voters()}, moved
}

// setControllers records a list of controllers, if it differs from the current one.
func (d *decision) setControllers(nodes []metadata.Controller) {
	former := 0
	for i := len(nodes) - 1; i >= 0; i-- {
		if nodes[i].Votes {
			continue
		}
		former++
		if former > maxFormerVoters {
			nodes = slices.Delete(nodes, i, i+1)
		}
	}
	next := &metadata.Controllers{Epoch: d.Controllers.Epoch, VoterChanges: d.Controllers.VoterChanges, Nodes: nodes}
	if bytes.Equal(wire.Append(nil, next), wire.Append(nil, &d.Controllers)) {
		return
	}
	next.Epoch++
	if !slices.EqualFunc(next.Voters(), d.Controllers.Voters(), func(a, b config.Voter) bool { return a.ID == b.ID }) {
		next.VoterChanges++
	}
	d.emit(next)
}

// withController returns a copy of the list that has the controller, in place of any with its id.
func withController(nodes []metadata.Controller, c metadata.Controller) []metadata.Controller {
	nodes = append(withoutController(nodes, c.ID), c)
	slices.SortFunc(nodes, func(a, b metadata.Controller) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

func withoutController(nodes []metadata.Controller, id ids.Node) []metadata.Controller {
	return slices.DeleteFunc(slices.Clone(nodes), func(c metadata.Controller) bool { return c.ID == id })
}

// refreshed returns a controller's entry with what the running node says of itself. An address that the node has only
// guessed does not replace one that an operator has given.
func refreshed(c metadata.Controller, peer quorum.Peer) metadata.Controller {
	c.Directory, c.Support = peer.DirectoryID, nodeOf(peer).support
	if peer.Addr != "" && (!peer.AddrGuessed || c.Addr == "") {
		c.Addr = peer.Addr
	}
	return c
}

// currentControllers returns the given list with Raft's voters as its voters, each as it was last heard of.
func (d *decision) currentControllers(known []metadata.Controller) []metadata.Controller {
	nodes := slices.Clone(known)
	for i := range nodes {
		nodes[i].Votes = false
	}
	for _, m := range d.quorum.Members {
		c := metadata.Controller{ID: m.NodeID}
		if i := slices.IndexFunc(nodes, func(c metadata.Controller) bool { return c.ID == m.NodeID }); i >= 0 {
			c = nodes[i]
		} else if !m.Voter {
			continue
		}
		// A new disk does not speak for a voter until it has taken over the vote.
		speaks := m.Voter || !d.quorum.Votes(m.NodeID)
		if peer, linked := d.quorum.LinkedPeer(m.NodeID); linked && speaks && peer.DirectoryID == m.DirectoryID {
			c = refreshed(c, peer)
		}
		c.Votes = c.Votes || m.Voter
		nodes = withController(nodes, c)
	}
	return nodes
}

// recordControllers updates the list of a dynamic quorum. It writes the first one if the cluster was founded with
// initial controllers.
func (d *decision) recordControllers() {
	if d.Controllers.Dynamic() {
		d.setControllers(d.currentControllers(d.Controllers.Nodes))
		return
	}
	var initial []metadata.Controller
	for _, c := range d.cfg.InitialControllers {
		if !d.quorum.Votes(c.ID) {
			return // The settings are not those that this cluster was founded with.
		}
		initial = append(initial, metadata.Controller{ID: c.ID, Addr: c.Addr, InitialDirectory: c.Directory})
	}
	nodes := d.currentControllers(initial)
	if len(initial) > 0 && len(nodes) == len(initial) && len(unheardOf(nodes)) == 0 {
		d.setControllers(nodes)
	}
}

// unheardOf returns the controllers whose address or directory is not known.
func unheardOf(nodes []metadata.Controller) (missing []ids.Node) {
	for _, c := range nodes {
		if c.Addr == "" || c.Directory == (metadata.UUID{}) {
			missing = append(missing, c.ID)
		}
	}
	return missing
}

// forgetControllerAddrs drops the addresses, which in a copy of the cluster are the original's.
func (d *decision) forgetControllerAddrs() {
	nodes := slices.Clone(d.Controllers.Nodes)
	for i := range nodes {
		nodes[i].Addr = ""
	}
	d.setControllers(nodes)
}

// checkDynamicQuorum returns why a static quorum cannot become a dynamic one, or nil.
func (d *decision) checkDynamicQuorum() error {
	if addr, _ := d.cfg.QuorumAdvertisedAddr(); addr == "" {
		return errors.New("one process holds the whole cluster, so no voter could join it")
	}
	if d.Format() < metadata.Format2 {
		return fmt.Errorf("the cluster still has format %d, so upgrade and start every node first", d.Format())
	}
	nodes := d.currentControllers(nil)
	if missing := unheardOf(nodes); len(missing) > 0 {
		return fmt.Errorf("the voters %v are not running, so start them first", missing)
	}
	if len(nodes) > config.MaxVoters {
		return fmt.Errorf("a dynamic quorum has at most %d voters", config.MaxVoters)
	}
	return nil
}

// makeQuorumDynamic raises kraft.version to 1.
func (d *decision) makeQuorumDynamic() {
	d.setControllers(d.currentControllers(nil))
	d.info("%s is now at level 1: the metadata says who the voters are, and the settings no longer do", metadata.KRaftVersion)
}

// unregisterController forgets a former voter, so that its release no longer holds back the format or a feature. As in
// Kafka, it takes no vote away, and a controller that is running still counts.
func (d *decision) unregisterController(req *kmsg.UnregisterControllerRequest) *kmsg.UnregisterControllerResponse {
	id := ids.Node(req.ControllerID)
	c, registered := d.Controllers.Find(id)
	peer, _ := d.quorum.LinkedPeer(id)
	var err error
	switch {
	case id == d.quorum.Leader:
		err = errcode.New(kerr.InvalidRequest, "Node %d is the active controller: remove it from the voters first.", id)
	case registered && !c.Votes:
		d.setControllers(withoutController(d.Controllers.Nodes, id))
		d.info("controller %d has been unregistered", id)
	case !d.quorum.Votes(id) && peer.Addr == "":
		err = errcode.New(kerr.ControllerIDNotRegistered, "No controller with the id %d is registered.", id)
	}
	return &kmsg.UnregisterControllerResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
}
