// Package advertise chooses the address at which a client is told to find each broker, and warns
// when clients do not get there. Nodes are not its concern: they dial the registered address.
//
// It is part of the broker's insides and may change in any release.
package advertise

import (
	"cmp"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

// networksTTL is how long the container's networks are taken to be as they were. They can be connected at any time.
const networksTTL = time.Second

// Resolver serves one broker. It is safe for concurrent use.
type Resolver struct {
	config       *config.Node
	logger       *slog.Logger
	readNetworks func() networks

	mu           sync.Mutex
	networks     networks
	networksRead time.Time
	hosts        map[clientHostKey]*clientHost
}

// New returns the book of a broker.
func New(cfg *config.Node, logger *slog.Logger) *Resolver {
	return &Resolver{config: cfg, logger: logger, readNetworks: readNetworks, hosts: map[clientHostKey]*clientHost{}}
}

// Client is where a connection comes from. Unlike a Call, it may be kept.
type Client struct {
	resolver   *Resolver
	Listener   string
	local      net.Addr
	remote     netip.Addr
	serverName string
}

// For returns the client that makes a call.
func (r *Resolver) For(c *protocol.Call) Client {
	return Client{r, c.Listener, c.Local, c.Host, c.ServerName}
}

// Address returns where the client can reach a broker of the image, if that has the client's listener.
func (c Client) Address(image *metadata.Image, b *metadata.Broker) (host string, port int32, ok bool) {
	e, ok := b.Endpoint(c.Listener)
	if !e.Automatic && e.OutsideHost == "" {
		return e.Host, e.Port, ok
	}
	switch from := c.origin(); {
	case e.OutsideHost != "" && from != neighbour:
		return e.OutsideHost, e.OutsidePort, true
	case !e.Automatic:
	case from == published:
		return cmp.Or(c.dialledName(image), "localhost"), e.Port, true
	case c.onOneHost(image):
		return cmp.Or(c.dialledName(image), c.dialledIP(), e.Host), e.Port, true
	}
	return e.Host, e.Port, true
}

// onOneHost reports whether the way to this broker is the way to all. If not, even this one goes by
// its registered host, so that every broker gives the same answer.
func (c Client) onOneHost(image *metadata.Image) bool {
	hostOf := func(b *metadata.Broker) string {
		e, _ := b.Endpoint(c.Listener)
		return e.Host
	}
	all := image.Brokers()
	return !slices.ContainsFunc(all, func(b *metadata.Broker) bool { return hostOf(b) != hostOf(all[0]) })
}

// dialledName returns the name that a TLS client expects in the brokers' certificates, or "".
func (c Client) dialledName(image *metadata.Image) string {
	if c.serverName != "" && c.onOneHost(image) {
		return c.serverName
	}
	return ""
}

func (c Client) dialledIP() string {
	if ip := protocol.HostOf(c.local); ip.IsValid() && !ip.IsUnspecified() {
		return ip.String()
	}
	return ""
}

func (c Client) origin() origin {
	r := c.resolver
	if !r.config.InContainer {
		return elsewhere
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); now.Sub(r.networksRead) > networksTTL {
		r.networks, r.networksRead = r.readNetworks(), now
	}
	return r.networks.origin(c.remote)
}
