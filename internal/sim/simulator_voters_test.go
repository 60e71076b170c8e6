package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config"
)

// dynamicEvery is how far apart the seeds are whose voters change.
const dynamicEvery = 3

// operator changes the voters of a dynamic quorum, one after another. It changes each node at most once, so that a
// request which takes effect late undoes nothing.
type operator struct {
	// votes says of each node whose change has been seen in the metadata whether it has a vote since.
	votes map[ids.Node]bool
	// changing is the machine whose change is being asked for, or nil. adding says which change that is.
	changing *Machine
	adding   bool
	next     time.Time // when to ask again, or to begin the next change
	// redundant says that all voters have known of at least three voters, so that the quorum survives the loss of a disk.
	redundant bool
}

// makeDynamic gives a scenario a dynamic quorum, and a node to spare for it.
func (s *scenario) makeDynamic() {
	s.Dynamic = true
	if s.Controllers == 0 {
		s.Brokers = max(s.Brokers, 4)
	}
}

// changeVoters begins the operator's next change, if it is time for one.
func (s *simulation) changeVoters() {
	o := &s.operator
	if !s.Dynamic || o.changing != nil || time.Now().Before(o.next) {
		return
	}
	voters, m := s.Voters(), pick(s.rand, s.Machines()...)
	if leader := s.activeController(); leader != nil && s.rand.IntN(3) == 0 {
		m = leader
	}
	_, changed := o.votes[m.ID]
	if votes := slices.Contains(voters, m.ID); !changed && (votes && len(voters) > 3 || !votes && len(voters) < 5) {
		o.changing, o.adding = m, !votes
		s.History.Add("change the voters %v: a vote for %d is %v", voters, m.ID, o.adding)
	}
}

// activeController returns a machine that takes itself for the active controller, or nil.
func (c *Cluster) activeController() *Machine {
	for _, m := range c.Machines() {
		if !m.Running() {
			continue
		}
		if status, _ := m.Fleet.Node().Inspect().Quorum.Status(); status.Leading {
			return m
		}
	}
	return nil
}

// advanceVoters repeats the operator's request until the metadata shows the change, and checks that no change is undone.
func (s *simulation) advanceVoters() error {
	if !s.Dynamic {
		return nil
	}
	o, voters := &s.operator, s.Voters()
	for id, votes := range o.votes {
		if slices.Contains(voters, id) != votes {
			return fmt.Errorf("the voters are %v, although the change of node %d was committed", voters, id)
		}
	}
	if !o.redundant && len(voters) >= 3 && !slices.ContainsFunc(voters, s.knowsFewVoters) {
		o.redundant = true
		for _, m := range s.Machines() {
			m.Set(config.InitialControllersSetting + "=") // A disk that is replaced is formatted to join.
		}
	}
	switch m := o.changing; {
	case m == nil:
	case slices.Contains(voters, m.ID) == o.adding:
		s.History.Add("the voters are %v", voters)
		o.votes[m.ID], o.changing, o.next = o.adding, nil, time.Now().Add(between(s.rand, longestFault/2))
	case !time.Now().Before(o.next):
		var req kmsg.Request = m.RemoveVoterRequest()
		if o.adding {
			s.withoutDiskFaults(func() { req = m.AddVoterRequest() })
		}
		s.send(s.anyBroker(), req)
		o.next = time.Now().Add(time.Second)
	}
	return nil
}

func (s *simulation) knowsFewVoters(id ids.Node) bool {
	return !s.Node(id).Running() || len(s.Node(id).Fleet.Node().Metadata().Controllers.Voters()) < 3
}

// votersAgree returns nil once the operator is done, and Raft's voters are those that the metadata lists.
func (s *simulation) votersAgree() error {
	if !s.Dynamic {
		return nil
	}
	leader := s.activeController()
	if s.operator.changing != nil || leader == nil {
		return errors.New("a change is under way, or there is no controller")
	}
	described, err := leader.Fleet.Node().Inspect().Quorum.Describe(context.Background())
	if err != nil {
		return err
	}
	for _, m := range s.Machines() {
		listed, _ := s.Metadata().Controllers.Find(m.ID)
		s.withoutDiskFaults(func() {
			if described.Votes(m.ID) != listed.Votes || listed.Votes && listed.Directory != m.DirectoryID() {
				err = fmt.Errorf("node %d is listed as %+v, but Raft has %+v", m.ID, listed, described.Members)
			}
		})
	}
	return err
}
