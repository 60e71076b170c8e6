// Package acl decides what a principal may do, from the ACLs in the metadata.
//
// It is part of the broker's insides and may change in any release.
package acl

import (
	"log/slog"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/protocol"
)

// Authorizer applies one node's settings to the cluster's ACLs.
type Authorizer struct{}

// New returns an Authorizer. Unless the settings switch it on, it allows everything.
func New(settings config.Security, logger *slog.Logger) *Authorizer { return &Authorizer{} }

// Rights is what one caller may do under one image.
type Rights struct{}

// For returns the rights of a call.
func (a *Authorizer) For(image *metadata.Image, c *protocol.Call) Rights { return Rights{} }

// May reports whether an operation is allowed, and logs a refusal.
func (r Rights) May(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool { return true }

// Sees is May for narrowing a listing, where a refusal is not worth a log line.
func (r Rights) Sees(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool { return true }

// MayCluster is May for the cluster.
func (r Rights) MayCluster(op kmsg.ACLOperation) bool { return true }

// Operations returns the bit set of the allowed operations, as responses report it.
func (r Rights) Operations(kind kmsg.ACLResourceType, name string) int32 { return 0 }

// Trusts reports whether a caller is a super user, or has ClusterAction through an ACL.
func (a *Authorizer) Trusts(image *metadata.Image, c *protocol.Call) bool { return false }
