package broker

import (
	"slices"

	"github.com/kserve-broker/kserve/cluster/membership"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/coordinator/share/leader"
	"github.com/kserve-broker/kserve/coordinator/txn"
)

// roles is everything on a broker that follows the metadata: its replicas, and the coordinators
// that live on some of them.
type roles struct {
	*replica.Manager
	shares *share.Coordinator
	groups *group.Coordinator
	txns   *txn.Coordinator
	// coordinators lists them all. Each may call those before it, as a transaction's markers go to the groups.
	coordinators []coordinator.Service
	// sharePartitions calls the coordinators.
	sharePartitions *leader.Manager
}

func newRoles(o Options, replicas *replica.Manager, member *membership.Member, quorum coordinator.Quorum,
	authorizer group.TopicAuthorizer,
) *roles {
	on := func(name string) coordinator.Options {
		return coordinator.Options{
			Topic:  coordinator.Topic{Name: name, InternalTopic: o.Config.InternalTopics()[name]},
			Config: o.Config, Replicas: replicas, Cluster: member, Quorum: quorum, Dialer: o.Dialer, Logger: o.Logger,
		}
	}
	r := &roles{Manager: replicas}
	r.shares = share.New(on(metadata.ShareStateTopic))
	r.groups = group.New(group.Options{Options: on(metadata.OffsetsTopic), Authorizer: authorizer, Persister: r.shares.Persister()})
	r.txns = txn.New(txn.Options{
		Options: on(metadata.TransactionsTopic), NextProducerID: member.NextProducerID, Groups: txn.Through(r.groups.Runtime),
		LastReset: o.LastReset,
	})
	r.coordinators = []coordinator.Service{r.shares, r.groups, r.txns}
	r.sharePartitions = leader.New(leader.Options{
		Config: o.Config, Replicas: replicas, Persister: r.shares.Persister(), Confirm: r.shares.Confirm,
		Cluster: member, Dialer: o.Dialer, Logger: o.Logger,
	})
	replicas.Verifier = r.txns
	return r
}

func (r *roles) Apply(image *metadata.Image, changes metadata.Changes) {
	r.Manager.Apply(image, changes)
	for _, c := range r.coordinators {
		c.Apply(image, changes)
	}
	r.sharePartitions.Apply(image)
}

func (r *roles) ResignAll() {
	r.closeCoordinators()
	r.Manager.ResignAll()
}

func (r *roles) closeCoordinators() {
	r.sharePartitions.Close()
	for _, c := range slices.Backward(r.coordinators) {
		c.Close()
	}
}

func (r *roles) Close() error {
	r.closeCoordinators()
	return r.Manager.Close()
}
