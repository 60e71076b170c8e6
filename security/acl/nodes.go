package acl

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

var errNoNode = errors.New("only the cluster's nodes may act as followers or coordinators: " +
	"if this is one, give it the security settings of the others")

// IsSuperUser reports whether super.users lists the principal.
func (a *Authorizer) IsSuperUser(principal string) bool {
	return slices.Contains(a.superUsers, principal)
}

// CheckNode returns why the ACLs do not let a principal act as a node, or nil. It must be a super user or have
// ClusterAction. Where allow.everyone.if.no.acl.found gives that to everybody, it must also resemble a node.
func (a *Authorizer) CheckNode(image *metadata.Image, principal string, host netip.Addr, resemblesNode bool) error {
	if a.IsSuperUser(principal) {
		return nil
	}
	switch evaluate(image.ACLs, principal, host, kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster, metadata.ClusterResource) {
	case allowed:
		return nil
	case denied:
		return &noClusterAction{principal, "an ACL denies it", "remove that ACL"}
	case noACLs:
		if a.allowIfNoACL && resemblesNode {
			return nil
		}
	case noMatchingACL:
	}
	if image.Blank() {
		return &noClusterAction{principal, "the voter that checks it has no ACLs yet", "give every node the same cluster.secret"}
	}
	return &noClusterAction{principal, "no ACL allows it", "run kafka-acls --add --cluster --operation ClusterAction for it"}
}

// noClusterAction is the refusal of a node.
type noClusterAction struct{ principal, cause, remedy string }

func (e *noClusterAction) Error() string {
	return fmt.Sprintf("%q lacks ClusterAction on the cluster, as %s: if it is a node, list it in super.users on every node, or %s",
		clip(e.principal), e.cause, e.remedy)
}
