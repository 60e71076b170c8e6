package advertise

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/protocol"
)

// A host is lost if it has been sent to this broker lostAfter times over at least lostSpan, with no
// pause of lostPause, and has never arrived. That is slower than a client's start, and faster than
// the refreshes of an idle one.
const (
	lostAfter = 3
	lostSpan  = 2 * time.Second
	lostPause = 30 * time.Second
	// lostReminder is how often the log names one host.
	lostReminder = 5 * time.Minute
	// maxVisitors bounds what is remembered. When there are more, all are forgotten.
	maxVisitors = 4096
)

type visitorKey struct {
	host     netip.Addr
	listener string
}

// visitor is all the clients on one host, which reach an address or fail to alike.
type visitor struct {
	arrived             bool
	sent                int
	first, last, warned time.Time
}

// send counts one more direction, and reports whether it is time to warn.
func (v *visitor) send(now time.Time) bool {
	if now.Sub(v.last) >= lostPause {
		v.sent, v.first = 0, now
	}
	v.sent, v.last = v.sent+1, now
	if v.arrived || v.sent < lostAfter || now.Sub(v.first) < lostSpan || now.Sub(v.warned) < lostReminder {
		return false
	}
	v.warned = now
	return true
}

// visit runs do on the record of a call's host.
func (b *Resolver) visit(c *protocol.Call, do func(*visitor)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := visitorKey{c.Host, c.Listener}
	if b.visitors[key] == nil {
		if len(b.visitors) == maxVisitors {
			clear(b.visitors)
		}
		b.visitors[key] = new(visitor)
	}
	do(b.visitors[key])
}

// Arrived notes that a client has found this broker at its advertised address.
func (b *Resolver) Arrived(c *protocol.Call) {
	if !strings.HasPrefix(c.ClientID, protocol.PeerClientPrefix) {
		b.visit(c, func(v *visitor) { v.arrived = true })
	}
}

// Listed notes that a client has listed all topics, which may well be all that it came for.
func (b *Resolver) Listed(c *protocol.Call) { b.visit(c, func(v *visitor) { v.sent = 0 }) }

// Sent notes that a client has been told to come to this broker at an address.
func (b *Resolver) Sent(c *protocol.Call, host string, port int32) {
	addr := net.JoinHostPort(host, strconv.Itoa(int(port)))
	if !c.Host.IsValid() || b.surelyReaches(c, addr) {
		return
	}
	var lost bool
	b.visit(c, func(v *visitor) { lost = v.send(time.Now()) })
	if lost {
		b.logger.Warn("clients keep bootstrapping and never arrive at the advertised address: if they cannot reach it, "+
			"set the one that they can with advertised.listeners (--advertise, KAFKA_ADVERTISED_LISTENERS), or now with: kserve advertise HOST:PORT",
			"advertised", addr, "listener", c.Listener, "client", c.Host)
	}
}

// surelyReaches reports whether the client has dialled addr already, or is a container's own health check.
func (b *Resolver) surelyReaches(c *protocol.Call, addr string) bool {
	local, dialled := protocol.HostOf(c.Local), c.Local.String()
	_, port, _ := net.SplitHostPort(dialled)
	return addr == dialled || local.IsLoopback() && addr == "localhost:"+port || b.config.InContainer && c.Host == local
}
