// Package advertise chooses the address that each client is given for each broker, and warns when clients seem unable
// to reach it. The choice can depend on where the client is: in the broker's container network, on the container's
// host, or elsewhere. Brokers do not use the package to find each other; they dial the registered address.
//
// The package is internal to the broker and may change in any release.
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

// networksTTL is how long the list of the container's networks is cached. A network can be attached at any time.
const networksTTL = time.Second

// Resolver chooses advertised addresses for the clients of one broker. It is safe for concurrent use.
type Resolver struct {
	config       *config.Node
	logger       *slog.Logger
	readNetworks func() networks

	mu           sync.Mutex
	networks     networks
	networksRead time.Time
	hosts        map[clientHostKey]*clientHost
}

// New returns a broker's resolver.
func New(cfg *config.Node, logger *slog.Logger) *Resolver {
	return &Resolver{config: cfg, logger: logger, readNetworks: readNetworks, hosts: map[clientHostKey]*clientHost{}}
}

// Client describes where a connection comes from. Unlike a [protocol.Call], it may be kept after the request.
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

// Address returns the address at which the client can reach a broker. It reports false if that broker does not have
// the client's listener.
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

// onOneHost reports whether all brokers have registered the same host, so that the name which the client dialled
// reaches them all. Otherwise each broker, this one included, is advertised under its registered host, so that all
// brokers give the same answer.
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
