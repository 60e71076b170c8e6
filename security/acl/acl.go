// Package acl decides what a principal may do, from the ACLs in the metadata.
//
// The rules are Kafka's. A super user may do anything. For everybody else, an ACL that denies wins
// over any that allows, and what no ACL allows is refused, unless the resource has no ACL at all and
// allow.everyone.if.no.acl.found is set. A node that has proved the cluster secret needs no ACLs.
//
// It is part of the broker's insides and may change in any release.
package acl

import (
	"log/slog"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

// Authorizer applies one node's settings to the cluster's ACLs.
type Authorizer struct {
	on, allowIfNoACL bool
	superUsers       []string
	denials          denialLog
}

// New returns an Authorizer. Unless the settings switch it on, it allows everything.
func New(settings config.Security, logger *slog.Logger) *Authorizer {
	return &Authorizer{
		on: settings.Authorizer, allowIfNoACL: settings.AllowIfNoACL, superUsers: settings.SuperUsers,
		denials: denialLog{logger: logger},
	}
}

// Rights is what one caller may do under one image. It is valid as long as the call is.
type Rights struct {
	authorizer *Authorizer
	acls       metadata.ACLs
	call       *protocol.Call
	unbound    bool
}

// For returns the rights of a call.
func (a *Authorizer) For(image *metadata.Image, c *protocol.Call) Rights {
	return Rights{a, image.ACLs, c, !a.on || c.Node || slices.Contains(a.superUsers, c.Principal)}
}

// Unbound reports whether ACLs do not apply to the caller, so that every check would succeed.
func (r Rights) Unbound() bool { return r.unbound }

// May reports whether an operation is allowed, and logs a denial.
func (r Rights) May(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return r.unbound || r.check(op, kind, name, true)
}

// Sees is May without the log line. It is for filtering a listing, where a denial is no error.
func (r Rights) Sees(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return r.unbound || r.check(op, kind, name, false)
}

// MayCluster is May for the cluster.
func (r Rights) MayCluster(op kmsg.ACLOperation) bool {
	return r.May(op, kmsg.ACLResourceTypeCluster, metadata.ClusterResource)
}

// SeesCluster is Sees for the cluster. It is for a right on the cluster that only replaces checks of single resources.
func (r Rights) SeesCluster(op kmsg.ACLOperation) bool {
	return r.Sees(op, kmsg.ACLResourceTypeCluster, metadata.ClusterResource)
}

func (r Rights) check(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string, report bool) bool {
	v := evaluate(r.acls, r.call.Principal, r.call.Host, op, kind, name)
	if v == allowed || v == noACLs && r.authorizer.allowIfNoACL {
		return true
	}
	if report {
		remedy := "no ACL allows it: add one with kafka-acls --add"
		if v == denied {
			remedy = "an ACL denies it: remove that with kafka-acls --remove"
		}
		r.authorizer.denials.note(r.call, op, kind, name, remedy)
	}
	return false
}

// MayReplicate reports whether the caller may act as a follower or a coordinator, and logs a denial. If the listener
// can tell nodes from clients, clients are denied even without an authorizer.
func (r Rights) MayReplicate() bool {
	var err error
	switch {
	case !r.call.MayReplicate:
		err = errNoNode
	case r.call.CheckNodeRights != nil:
		err = r.call.CheckNodeRights()
	}
	if err != nil {
		r.authorizer.denials.note(r.call, kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster, metadata.ClusterResource,
			err.Error())
	}
	return err == nil
}

// MayWriteSomeTopic reports whether there is any name under which the caller could write to a topic.
func (r Rights) MayWriteSomeTopic() bool {
	const unheardOf = "\x00" // appended to a prefix, it makes a name that only prefixes and the wildcard cover
	writable := func(name string) bool { return r.Sees(kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, name) }
	if writable(unheardOf) {
		return true
	}
	for _, principal := range [...]string{r.call.Principal, metadata.AnyUser} {
		for a := range r.acls.Of(principal) {
			if a.Resource != kmsg.ACLResourceTypeTopic || !grants(a.Operation, kmsg.ACLOperationWrite) {
				continue
			}
			if a.Type == kmsg.ACLResourcePatternTypePrefixed {
				a.Name += unheardOf
			}
			if writable(a.Name) {
				return true
			}
		}
	}
	return false
}

// Operations returns the bit set of the allowed operations, as responses report it.
func (r Rights) Operations(kind kmsg.ACLResourceType, name string) int32 {
	set := operationsOn(kind)
	for op := kmsg.ACLOperationRead; op <= kmsg.ACLOperationIdempotentWrite; op++ {
		if set&(1<<op) != 0 && !r.Sees(op, kind, name) {
			set &^= 1 << op
		}
	}
	return set
}

// operationsOn returns the operations that apply to those types of resource that report any.
func operationsOn(kind kmsg.ACLResourceType) int32 {
	const common = 1<<kmsg.ACLOperationDescribe | 1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	switch kind {
	case kmsg.ACLResourceTypeTopic:
		return common | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationCreate |
			1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationAlter
	case kmsg.ACLResourceTypeGroup:
		return common | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete
	case kmsg.ACLResourceTypeCluster:
		return common | 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationClusterAction |
			1<<kmsg.ACLOperationIdempotentWrite
	}
	return 0
}

// verdict is what the ACLs say of one operation.
type verdict int8

const (
	noACLs        verdict = iota // the resource has no ACL, for anybody
	noMatchingACL                // the resource has ACLs, but none for this principal, host and operation
	allowed
	denied
)

func evaluate(acls metadata.ACLs, principal string, host netip.Addr, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) verdict {
	v := noACLs
	for pattern := range acls.Covering(kind, name) {
		v = max(v, noMatchingACL)
		for _, who := range [...]string{principal, metadata.AnyUser} {
			rules := acls.Rules(who, pattern)
			for i := range rules {
				switch rule := &rules[i]; {
				case !rule.AppliesAt(host):
				case rule.Permission == kmsg.ACLPermissionTypeAllow:
					if grants(rule.Operation, op) {
						v = allowed
					}
				case rule.Operation == op || rule.Operation == kmsg.ACLOperationAll: // a denial implies no other operation
					return denied
				}
			}
		}
	}
	return v
}

// grants reports whether being allowed one operation allows another.
func grants(held, wanted kmsg.ACLOperation) bool {
	switch held {
	case wanted, kmsg.ACLOperationAll:
		return true
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return wanted == kmsg.ACLOperationDescribe
	case kmsg.ACLOperationAlterConfigs:
		return wanted == kmsg.ACLOperationDescribeConfigs
	}
	return false
}
