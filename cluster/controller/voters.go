package controller

// This file has the rules by which the voters of a dynamic quorum change (KIP-853).

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// errAskAgain leaves a request undecided. Its broker repeats it, as after a change of controller.
var errAskAgain = errors.New("the request cannot be decided yet")

var errStaticQuorum = errcode.New(kerr.UnsupportedVersion,
	"The voters are fixed while kraft.version is 0: upgrade that feature first, with kafka-features.")

// voterWork is what a decision knows and wants in order to change the voters. The term does the I/O.
type voterWork struct {
	// probed has the outcomes of the recent probes, by address.
	probed map[string]probeOutcome
	// newTerm says that the controller may not have heard from every running node yet.
	newTerm bool

	change   *quorum.VoterChange // goes into the decision's entry
	toProbe  []string
	handOver bool // the active controller is to be removed, which its successor has to do
}

func (d *decision) addRaftVoter(req *kmsg.AddRaftVoterRequest) (*kmsg.AddRaftVoterResponse, error) {
	err := d.addVoter(ids.Node(req.VoterID), req.VoterDirectoryID, req.Listeners)
	if errors.Is(err, errAskAgain) {
		return nil, err
	}
	return &kmsg.AddRaftVoterResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}, nil
}

func (d *decision) removeRaftVoter(req *kmsg.RemoveRaftVoterRequest) (*kmsg.RemoveRaftVoterResponse, error) {
	err := d.removeVoter(ids.Node(req.VoterID), req.VoterDirectoryID)
	if errors.Is(err, errAskAgain) {
		return nil, err
	}
	return &kmsg.RemoveRaftVoterResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}, nil
}

// addVoter gives a vote to a controller that has caught up with the log, and that answers at the given address. The
// larger quorum can therefore commit at once, and every node can reach whichever voter leads it.
func (d *decision) addVoter(id ids.Node, directory metadata.UUID, listeners []kmsg.AddRaftVoterRequestListener) error {
	addr, err := quorumAddr(listeners, d.cfg.QuorumListenerName())
	if err != nil {
		return err
	}
	if err := d.checkVoterChange(id, directory); err != nil {
		return err
	}
	if old, _ := d.Controllers.Find(id); old.Votes {
		return errcode.New(kerr.DuplicateVoter, "Node %d is a voter already, with the directory id %s.", id, old.Directory)
	}
	if len(d.Controllers.Voters()) >= config.MaxVoters {
		return errcode.New(kerr.InvalidRequest, "A quorum has at most %d voters: remove one first.", config.MaxVoters)
	}
	i := slices.IndexFunc(d.quorum.Members, func(m quorum.Member) bool {
		return m.NodeID == id && m.DirectoryID == directory && m.InSync
	})
	if i < 0 {
		return d.refuseForAbsence("Node %d with the directory id %s is not running, or has not caught up: "+
			"start it, and wait until kafka-metadata-quorum describe --replication shows no lag.", id, directory)
	}
	candidate := d.quorum.Members[i].Peer
	if err := d.checkAnswersAt(addr, candidate); err != nil {
		return err
	}
	d.setControllers(withController(d.Controllers.Nodes, refreshed(metadata.Controller{ID: id, Votes: true, Addr: addr}, candidate)))
	d.voterWork.change = &quorum.VoterChange{NodeID: id, Add: true, DirectoryID: directory}
	d.info("node %d is now a voter", id)
	return nil
}

// removeVoter takes a vote away, unless that would leave a quorum which cannot commit.
func (d *decision) removeVoter(id ids.Node, directory metadata.UUID) error {
	if err := d.checkVoterChange(id, directory); err != nil {
		return err
	}
	voter, _ := d.Controllers.Find(id)
	left := slices.DeleteFunc(d.Controllers.Voters(), func(v config.Voter) bool { return v.ID == id })
	inSync := slices.DeleteFunc(slices.Clone(left), func(v config.Voter) bool {
		return !slices.ContainsFunc(d.quorum.Members, func(m quorum.Member) bool { return m.NodeID == v.ID && m.Voter && m.InSync })
	})
	switch {
	case !voter.Votes:
		return errcode.New(kerr.VoterNotFound, "Node %d is not a voter.", id)
	case directory != voter.Directory && directory != voter.InitialDirectory:
		return errcode.New(kerr.VoterNotFound, "Voter %d has another directory id, which is %s.", id, voter.Directory)
	case len(left) == 0:
		return errcode.New(kerr.VoterNotFound, "Node %d is the only voter: add another first.", id)
	case 2*len(inSync) <= len(left):
		return d.refuseForAbsence("Without node %d, only %d of %d voters would be running, which is no majority: "+
			"start or remove the others first.", id, len(inSync), len(left))
	case id == d.quorum.Leader:
		d.voterWork.handOver = true
		return errAskAgain
	}
	voter.Votes = false
	d.setControllers(withController(d.Controllers.Nodes, voter))
	d.voterWork.change = &quorum.VoterChange{NodeID: id}
	d.info("node %d is no longer a voter", id)
	return nil
}

// checkVoterChange makes the checks that adding and removing share.
func (d *decision) checkVoterChange(id ids.Node, directory metadata.UUID) error {
	switch {
	case id < 0 || directory == metadata.UUID{}:
		return errcode.New(kerr.InvalidRequest, "Name the voter by its node id and its directory id.")
	case !d.Controllers.Dynamic():
		return errStaticQuorum
	case d.voterWork.change != nil: // Majorities are sure to overlap only if one voter changes at a time.
		return errAskAgain
	}
	return nil
}

// refuseForAbsence refuses a change because of a node that is not in sync. A new controller first gives it time.
func (d *decision) refuseForAbsence(format string, args ...any) error {
	if d.voterWork.newTerm {
		return errAskAgain
	}
	return errcode.New(kerr.RequestTimedOut, format, args...)
}

// checkAnswersAt returns nil once a probe of the address has been answered by the given node.
func (d *decision) checkAnswersAt(addr string, want quorum.Peer) error {
	outcome, known := d.voterWork.probed[addr]
	switch {
	case !known:
		d.voterWork.toProbe = append(d.voterWork.toProbe, addr)
		return errAskAgain
	case outcome.err != nil:
		return errcode.New(kerr.RequestTimedOut, "The controller cannot reach node %d at %s, so check its advertised.listeners: %v.",
			want.NodeID, addr, outcome.err)
	case outcome.peer.NodeID != want.NodeID || outcome.peer.DirectoryID != want.DirectoryID:
		return errcode.New(kerr.RequestTimedOut, "Another node than %d answers at %s, so check its advertised.listeners.",
			want.NodeID, addr)
	}
	return nil
}

// quorumAddr returns the address of the listener with the given name.
func quorumAddr(listeners []kmsg.AddRaftVoterRequestListener, name string) (string, error) {
	i := slices.IndexFunc(listeners, func(l kmsg.AddRaftVoterRequestListener) bool { return strings.EqualFold(l.Name, name) })
	if i < 0 {
		return "", errcode.New(kerr.InvalidRequest, "Give the voter's address for the listener %s.", name)
	}
	l, err := config.ParseAdvertised(net.JoinHostPort(listeners[i].Host, strconv.Itoa(int(listeners[i].Port))))
	if err != nil {
		return "", errcode.New(kerr.InvalidRequest, "The listener %s needs a host and a port that other nodes can dial.", name)
	}
	return l.Addr(), nil
}
