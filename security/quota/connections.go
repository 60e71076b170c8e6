package quota

import (
	"cmp"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// Connections counts the connections of one broker. It is safe for concurrent use.
type Connections struct {
	cfg    *config.Node
	image  func() *metadata.Image
	window config.QuotaWindow

	mu sync.Mutex
	// seen is the image from which limits and addressRates were computed.
	seen   *metadata.Image
	limits config.ConnectionLimits
	// addressRates holds connection_creation_rate, with the default under the zero address.
	addressRates map[netip.Addr]int
	open         map[connectionSet]int // without zeros
	created      bucketTable[connectionSet]
}

// connectionSet is a set of connections: those of one listener, those from one address or, if both fields are zero, all of
// the broker's.
type connectionSet struct {
	listener string
	host     netip.Addr
}

// limit is the limit on one set of connections, with the names of the settings that it comes from.
type limit struct {
	connectionSet
	config.ConnectionLimit
	openName, rateName string
}

// NewConnections returns a Connections with none open. image returns the newest metadata, which holds the limits.
func NewConnections(cfg *config.Node, image func() *metadata.Image) *Connections {
	return &Connections{cfg: cfg, image: image, window: cfg.QuotaWindow(),
		open: map[connectionSet]int{}, created: newBucketTable[connectionSet]()}
}

// Admit counts a new connection until release is called. The caller waits for delay before it serves the connection.
// An error says which limit refuses the connection, and how to raise it. A refused connection is not counted, so that
// one address cannot use up the rate of the others.
func (c *Connections) Admit(listener string, host netip.Addr) (delay time.Duration, release func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh()
	limits, now := c.limitsOn(listener, host.Unmap().WithZone("")), time.Now()
	for _, l := range limits {
		if c.open[l.connectionSet] >= l.Open {
			return 0, nil, fmt.Errorf("%s has reached its limit of %d connections: close some, or raise %s",
				l.connectionSet, l.Open, l.openName)
		}
		if l.PerSecond != config.Unlimited {
			_, b := c.withOneMore(l, now)
			delay = max(delay, b.over(c.window.Burst, now))
			if delay > c.window.Size {
				return 0, nil, fmt.Errorf("%s is over its limit of %d new connections a second: reuse connections, or raise %s",
					l.connectionSet, l.PerSecond, l.rateName)
			}
		}
	}
	for _, l := range limits {
		c.open[l.connectionSet]++
		if l.PerSecond != config.Unlimited {
			slot, b := c.withOneMore(l, now)
			c.created.buckets[slot] = b
		}
	}
	return delay, sync.OnceFunc(func() { c.release(limits) }), nil
}

func (c *Connections) withOneMore(l limit, now time.Time) (slot uint64, b bucket) {
	overflow := l.connectionSet
	if _, own := c.addressRates[l.host]; l.host.IsValid() && !own {
		overflow.host = netip.IPv6Unspecified()
	}
	slot = c.created.slot(l.connectionSet, overflow, now)
	return slot, c.created.buckets[slot].at(float64(max(l.PerSecond, 1)), c.window.Burst, now).plus(1)
}

func (c *Connections) release(limits []limit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range limits {
		c.open[l.connectionSet]--
		if c.open[l.connectionSet] == 0 {
			delete(c.open, l.connectionSet)
		}
	}
}

// limitsOn lists the limits that apply to a connection.
func (c *Connections) limitsOn(listener string, host netip.Addr) []limit {
	const open, rate = "max.connections", "max.connection.creation.rate"
	all := c.limits.Broker
	if listener == c.cfg.InterBrokerListener && len(c.cfg.Listeners) > 1 {
		// Clients must not be able to keep followers out.
		all = config.ConnectionLimit{Open: config.Unlimited, PerSecond: config.Unlimited}
	}
	limits := append(make([]limit, 0, 3), limit{connectionSet{}, all, open, rate})
	if own, ok := c.limits.Listeners[listener]; ok {
		limits = append(limits, limit{connectionSet{listener: listener}, own, "its " + open, "its " + rate})
	}
	if host.IsValid() {
		l := limit{connectionSet: connectionSet{host: host}, openName: "max.connections.per.ip",
			rateName: "its quota connection_creation_rate"}
		l.Open, l.PerSecond = c.limits.PerAddress, cmp.Or(c.addressRates[host], c.addressRates[netip.Addr{}], config.Unlimited)
		if most, ok := c.limits.Addresses[host]; ok {
			l.Open, l.openName = most, "its entry in max.connections.per.ip.overrides"
		}
		limits = append(limits, l)
	}
	return limits
}

func (o connectionSet) String() string {
	switch {
	case o.host.IsValid():
		return "the address " + o.host.String()
	case o.listener != "":
		return "the listener " + o.listener
	}
	return "the broker"
}

// refresh works the limits out again if the metadata has changed.
func (c *Connections) refresh() {
	image := c.image()
	if image == c.seen {
		return
	}
	if c.seen == nil || image.Quotas != c.seen.Quotas {
		c.addressRates = addressRates(image.Quotas)
	}
	c.seen, c.limits = image, c.cfg.ConnectionLimits(image.Dynamic(c.cfg.ID))
}

// addressRates indexes the quotas by address, since they are stored as the user spelled them.
func addressRates(quotas metadata.Quotas) map[netip.Addr]int {
	rates := map[netip.Addr]int{}
	for entity, values := range quotas.All() {
		rate := max(int(values[metadata.ConnectionCreationRate]), 1)
		if entity.IP.Present && entity.IP.Name == "" {
			rates[netip.Addr{}] = rate
		} else if entity.IP.Present {
			for _, a := range config.AddressesOf(entity.IP.Name) {
				rates[a] = rate
			}
		}
	}
	return rates
}
