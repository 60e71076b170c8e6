package advertise

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/protocol"
)

// A client host is reported as lost if it has been given this broker's address lostAfter times over at least
// lostSpan, without a pause of lostPause, and has never connected there. A healthy client connects in less than
// lostSpan, and an idle one refreshes its metadata less often than lostPause.
const (
	lostAfter = 3
	lostSpan  = 2 * time.Second
	lostPause = 30 * time.Second
	// lostReminder is the least time between two warnings about one host.
	lostReminder = 5 * time.Minute
	// maxClientHosts bounds the hosts that are tracked. When it is reached, all are forgotten.
	maxClientHosts = 4096
)

type clientHostKey struct {
	host     netip.Addr
	listener string
}

// clientHost tracks all clients on one host together, because either all or none of them can reach an address.
type clientHost struct {
	arrived             bool
	sent                int
	first, last, warned time.Time
}

// send records that the host was given the address once more, and reports whether it is time to warn.
func (h *clientHost) send(now time.Time) bool {
	if now.Sub(h.last) >= lostPause {
		h.sent, h.first = 0, now
	}
	h.sent, h.last = h.sent+1, now
	if h.arrived || h.sent < lostAfter || now.Sub(h.first) < lostSpan || now.Sub(h.warned) < lostReminder {
		return false
	}
	h.warned = now
	return true
}

// updateHost calls do, under the lock, with the state of the host that the call comes from.
func (r *Resolver) updateHost(c *protocol.Call, do func(*clientHost)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := clientHostKey{c.Host, c.Listener}
	if r.hosts[key] == nil {
		if len(r.hosts) == maxClientHosts {
			clear(r.hosts)
		}
		r.hosts[key] = new(clientHost)
	}
	do(r.hosts[key])
}

// Arrived notes that a client has found this broker at its advertised address.
func (r *Resolver) Arrived(c *protocol.Call) {
	if !strings.HasPrefix(c.ClientID, protocol.PeerClientPrefix) {
		r.updateHost(c, func(h *clientHost) { h.arrived = true })
	}
}

// Listed notes that a client has listed all topics. Such a client may need nothing else, so it does not count as
// lost.
func (r *Resolver) Listed(c *protocol.Call) { r.updateHost(c, func(h *clientHost) { h.sent = 0 }) }

// Sent notes that a client has been told to come to this broker at an address.
func (r *Resolver) Sent(c *protocol.Call, host string, port int32) {
	addr := net.JoinHostPort(host, strconv.Itoa(int(port)))
	if !c.Host.IsValid() || r.surelyReaches(c, addr) {
		return
	}
	var lost bool
	r.updateHost(c, func(h *clientHost) { lost = h.send(time.Now()) })
	if lost {
		r.logger.Warn("clients keep bootstrapping and never arrive at the advertised address: if they cannot reach it, "+
			"set the one that they can with advertised.listeners (--advertise, KAFKA_ADVERTISED_LISTENERS), "+
			"or now with: kserve advertise HOST:PORT",
			"advertised", addr, "listener", c.Listener, "client", c.Host)
	}
}

// surelyReaches reports whether the client has dialled addr already, or is a container's own health check.
func (r *Resolver) surelyReaches(c *protocol.Call, addr string) bool {
	local, dialled := protocol.HostOf(c.Local), c.Local.String()
	_, port, _ := net.SplitHostPort(dialled)
	return addr == dialled || local.IsLoopback() && addr == "localhost:"+port || r.config.InContainer && c.Host == local
}
