package config

import (
	"errors"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/config/source"
)

// Unlimited is the value of a limit on connections that is not set.
const Unlimited = math.MaxInt32

const (
	unlimited     = "2147483647"
	addressLimits = "max.connections.per.ip.overrides"
)

var quotaSettings = []setting{
	{name: "quota.window.num", kind: integer, def: "11", check: atLeast(1), byName: true,
		doc: "The number of windows over which quotas are measured. A client that has been idle may use the quota of this many " +
			"windows less one in a burst, and at least that of one window."},
	{name: "quota.window.size.seconds", kind: integer, def: "1", check: atLeast(1), byName: true,
		doc: "The length of one quota window. It is also the longest that request_percentage throttles a connection, " +
			"and that a limit on the connection rate delays a new one."},
	{name: "controller.quota.window.num", kind: integer, def: "11", check: atLeast(1), byName: true,
		doc: "A client that has been idle may use its controller_mutation_rate for this many windows in a burst."},
	{name: "controller.quota.window.size.seconds", kind: integer, def: "1", check: atLeast(1), byName: true,
		doc: "The length of one window of controller_mutation_rate."},
	{name: "max.connections", kind: integer, def: unlimited, check: atLeast(0), dynamic: true, perListener: true,
		doc: "How many connections a broker, or one listener, keeps open. Further ones are closed at once."},
	{name: "max.connection.creation.rate", kind: integer, def: unlimited, check: atLeast(0), dynamic: true, perListener: true,
		doc: "How many new connections a broker, or one listener, takes in a second."},
	{name: "max.connections.per.ip", kind: integer, def: unlimited, check: atLeast(0), dynamic: true, byName: true,
		doc: "How many connections a broker keeps open from one address."},
	{name: addressLimits, kind: text, check: parses(parseAddressLimits), dynamic: true, byName: true,
		doc: "Overrides max.connections.per.ip for single addresses, as in 10.0.0.7:200,[::1]:50."},
}

// QuotaWindow is how quotas are measured.
type QuotaWindow struct {
	Size time.Duration
	// Burst is the longest time for which a client can save up unused quota.
	Burst time.Duration
}

// QuotaWindow returns how this broker measures quotas.
func (n *Node) QuotaWindow() QuotaWindow {
	s := scope{node: n}
	size, num := s.get("quota.window.size.seconds").number, s.get("quota.window.num").number
	return QuotaWindow{Size: time.Duration(size) * time.Second, Burst: time.Duration(min(max(num-1, 1)*size, math.MaxInt32)) * time.Second}
}

// MutationBurst returns the longest time for which a client can save up its controller_mutation_rate.
func (n *Node) MutationBurst() time.Duration {
	s := scope{node: n}
	size, num := s.get("controller.quota.window.size.seconds").number, s.get("controller.quota.window.num").number
	return time.Duration(min(num*size, math.MaxInt32)) * time.Second
}

// ConnectionLimit bounds a set of connections. Either field may be [Unlimited].
type ConnectionLimit struct {
	Open, PerSecond int
}

// ConnectionLimits are all of a broker's settings that bound connections.
type ConnectionLimits struct {
	Broker ConnectionLimit
	// Listeners has an entry for each listener, which holds in addition to Broker.
	Listeners map[string]ConnectionLimit
	// PerAddress is how many connections an address may have open, unless it is among Addresses.
	PerAddress int
	Addresses  map[netip.Addr]int
}

// ConnectionLimits works out this broker's limits on connections.
func (n *Node) ConnectionLimits(d Dynamic) ConnectionLimits {
	limitOf := func(listener string) ConnectionLimit {
		own := func(name string) int {
			v := scope{node: n, dynamic: d, listener: listener}.get(name)
			if listener != "" && v.name == name {
				return Unlimited // the broker's value, which bounds the sum and not each listener
			}
			return int(v.number)
		}
		return ConnectionLimit{Open: own("max.connections"), PerSecond: own("max.connection.creation.rate")}
	}
	s := scope{node: n, dynamic: d}
	limits := ConnectionLimits{
		Broker: limitOf(""), Listeners: map[string]ConnectionLimit{}, PerAddress: int(s.get("max.connections.per.ip").number),
	}
	limits.Addresses, _ = parseAddressLimits(s.get(addressLimits).parsed) // the row has checked it
	for _, l := range n.Listeners {
		limits.Listeners[l.Name] = limitOf(l.Name)
	}
	return limits
}

var errHostName = errors.New("must give IP addresses, since host names other than localhost are not looked up")

// dropHostLimits drops, with a warning, the entries of max.connections.per.ip.overrides that give a host name, since
// kserve looks none up. An entry that bans its host or is stricter than max.connections.per.ip is kept, so that its
// check stops the start.
func (d *Draft) dropHostLimits() error {
	v, ok := d.Given[addressLimits]
	if !ok {
		return nil
	}
	items := source.SplitList(v.Text)
	general, _ := parseWhole(strings.TrimSpace(d.Given["max.connections.per.ip"].Text), 32) // admit reports a bad one
	kept := slices.DeleteFunc(items, func(item string) bool {
		_, err := parseAddressLimits(parsed{text: item})
		count, _ := parseWhole(strings.TrimSpace(item[strings.LastIndexByte(item, ':')+1:]), 32)
		named := errors.Is(err, errHostName) && count.number >= max(general.number, 1)
		if named {
			d.Warnf("%s (%s): %s is ignored, as host names are not looked up: give the IP address", addressLimits, v.Origin,
				d.Conceal(addressLimits, source.Quote(item)))
		}
		return named
	})
	if len(kept) < len(items) {
		v.Text = strings.Join(kept, ",")
		d.Given[addressLimits] = v
	}
	return nil
}

func parseAddressLimits(p parsed) (map[netip.Addr]int, error) {
	limits := map[netip.Addr]int{}
	for _, item := range p.entries() {
		colon := strings.LastIndexByte(item, ':')
		count, err := strconv.ParseUint(strings.TrimSpace(item[colon+1:]), 10, 31)
		if colon < 0 || err != nil {
			return nil, errors.New("must list ADDRESS:COUNT with commas between, such as 10.0.0.7:200,[::1]:50")
		}
		addresses := AddressesOf(strings.TrimSpace(item[:colon]))
		if addresses == nil {
			return nil, errHostName
		}
		for _, a := range addresses {
			limits[a] = int(count)
		}
	}
	return limits, nil
}

// AddressesOf returns what an IP address or "localhost" stands for, without a zone and with IPv4 in
// its own form. It returns nil for any other name: neither accepting a connection nor the
// controller's decisions may wait for a resolver.
func AddressesOf(host string) []netip.Addr {
	if strings.EqualFold(host, "localhost") {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	a, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]"))
	if err != nil {
		return nil
	}
	return []netip.Addr{a.Unmap().WithZone("")}
}
