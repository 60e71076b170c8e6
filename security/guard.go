// Package security authenticates a node's connections, incoming and outgoing. [Load] checks the security settings at
// the start. A [NodeGuard] then combines the packages below this one for each listener: certs for TLS, sasl for logins,
// acl for authorization and quota for the limits on connections.
//
// The nodes of a secured cluster know each other in one of two ways. With a cluster secret, each end proves that it
// has the secret, on any protocol, and no other proof counts. Without a secret, nodes log in as clients do, and the
// principal decides who is a node. With an authorizer, that principal needs ClusterAction.
//
// It is part of the broker's insides and may change in any release.
package security

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/acl"
	"github.com/kserve-broker/kserve/security/certs"
	"github.com/kserve-broker/kserve/security/kerberos"
	"github.com/kserve-broker/kserve/security/quota"
	"github.com/kserve-broker/kserve/security/sasl"
)

// Options are what a NodeGuard is made from.
type Options struct {
	Config *config.Node
	// Image returns the newest metadata.
	Image  func() *metadata.Image
	Dialer protocol.Dialer
	Logger *slog.Logger
}

// NodeGuard holds one node's keys, logins and authorizer. It runs nothing in the background.
type NodeGuard struct {
	// ACLs decides what authenticated clients may do.
	ACLs *acl.Authorizer

	opts             Options
	settings         *config.Security
	listeners        map[string]*listenerGuard
	connections      *quota.Connections
	warnings         protocol.Warnings
	replays          kerberos.Replays
	firstCredentials func() metadata.Credentials
}

// New loads the keys and logins of every listener.
func New(o Options) (*NodeGuard, error) {
	settings := &o.Config.Security
	if !settings.Checked {
		return nil, errors.New("the node's security settings are unchecked: load them with security.Load instead of config.Load")
	}
	g := &NodeGuard{
		ACLs: acl.New(*settings, o.Logger), opts: o, settings: settings,
		connections: quota.NewConnections(o.Config, o.Image), warnings: protocol.Warnings{Logger: o.Logger},
		firstCredentials: sync.OnceValue(func() metadata.Credentials { return metadata.FirstCredentials(o.Config) }),
	}
	g.listeners = map[string]*listenerGuard{"": {NodeGuard: g}} // the quorum's, if that has no name
	for name, p := range settings.Protocols {
		listener := &listenerGuard{NodeGuard: g, name: name, Protocol: p}
		if err := listener.load(); err != nil {
			return nil, fmt.Errorf("listener %s: %w", name, err)
		}
		g.listeners[name] = listener
	}
	return g, nil
}

// Listener returns the authenticator of one of the broker's listeners.
func (g *NodeGuard) Listener(name string) protocol.Authenticator { return g.listeners[name] }

// listenerGuard secures one listener in both directions: the connections that this node accepts on it, and those that it makes
// to the same listener of other nodes.
type listenerGuard struct {
	*NodeGuard
	config.Protocol
	name    string
	certs   *certs.Source // nil without TLS
	logins  *sasl.Server  // nil without SASL, or if this node only dials
	account *sasl.Account // nil unless this node logs in with a login of its own

	mu     sync.Mutex
	stored config.Overrides // the node's stored settings when certs last followed them
}

// currentCerts returns certs, after reloading it if the stored settings have changed. certs was opened before the node
// had any metadata, so without this the first clients would be admitted under the static settings alone.
func (g *listenerGuard) currentCerts() *certs.Source {
	g.mu.Lock()
	defer g.mu.Unlock()
	stored := g.opts.Image().Overrides(g.opts.Config.ID)
	if !maps.Equal(stored, g.stored) {
		g.certs.Reload()
		g.stored = stored
	}
	return g.certs
}

func (g *listenerGuard) load() (err error) {
	o, cfg := g.opts, g.opts.Config
	logger := o.Logger.With("listener", g.name)
	if g.TLS {
		settings := func() config.TLS { return cfg.TLS(g.name, o.Image().Dynamic(cfg.ID)) }
		g.certs, err = certs.Open(settings, logger)
		if err != nil {
			return err
		}
	}
	if !g.SASL {
		return nil
	}
	listener := sasl.ListenerOf(cfg, g.name)
	if login, ok := listener.Login(); ok && cfg.LogsInOn(g.name) {
		g.account, err = sasl.NewAccount(login, o.Dialer, logger)
		if err != nil {
			return err
		}
	}
	if cfg.Serves(g.name) {
		g.logins, err = sasl.NewServer(sasl.Options{
			Config: listener.Settings(), Credentials: g.credentials, Dialer: o.Dialer, Logger: logger,
			DelegationTokens: func() metadata.DelegationTokens { return o.Image().DelegationTokens },
			TokenKey:         g.settings.DelegationTokens.Key,
			Replays:          &g.replays,
		})
	}
	return err
}

// credentials returns the stored SCRAM credentials. Voters must log in to each other before they can read or write any
// metadata, so until then it returns the credentials that a new cluster would store.
func (g *NodeGuard) credentials() metadata.Credentials {
	image := g.opts.Image()
	if image.Blank() && image.Credentials.Len() == 0 {
		return g.firstCredentials()
	}
	return image.Credentials
}
