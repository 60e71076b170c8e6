package config

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config/source"
)

const (
	plaintext   = "PLAINTEXT"
	defaultAddr = "127.0.0.1:9092"
)

func protocolNames() []string { return []string{plaintext, "SSL", "SASL_PLAINTEXT", "SASL_SSL"} }

// nameDefaultListener names the default listener, or one that was given as a bare HOST:PORT. Its name is its protocol,
// which has SASL if there are users, and TLS if ssl.auto is set.
func (d *Draft) nameDefaultListener() {
	on, _ := parseAs(boolean, strings.TrimSpace(d.Given[autoTLS].Text))
	name := Protocol{TLS: on.on, SASL: len(d.UserSettings()) > 0}.String()
	d.defaultListener = name
	for _, setting := range []string{listeners, advertisedListeners} {
		if v, ok := d.Given[setting]; ok {
			d.unnamed = d.unnamed || setting == listeners && !strings.Contains(v.Text, "://")
			v.Text = nameListeners(v.Text, name)
			d.Given[setting] = v
		}
	}
}

// nameListeners puts name:// before each entry of a list of listeners that has no name.
func nameListeners(shorthand, name string) string {
	entries := source.SplitList(shorthand)
	for i, entry := range entries {
		if entry != "" && !strings.Contains(entry, "://") {
			entries[i] = name + "://" + entry
		}
	}
	return strings.Join(entries, ",")
}

// parseListeners reads a list of NAME://HOST:PORT. Names are upper case from here on.
func parseListeners(p parsed) ([]Listener, error) {
	var all []Listener
	for _, entry := range p.entries() {
		name, addr, _ := strings.Cut(entry, "://")
		host, port, ok := splitAddr(addr)
		if !ok || !source.IsWord(name, "-_") {
			return nil, fmt.Errorf("has the entry %s, which is not NAME://HOST:PORT (with a port up to 65535, "+
				"and an IPv6 host in brackets)", source.Quote(entry))
		}
		l := Listener{Name: strings.ToUpper(name), Host: host, Port: port}
		if findListener(all, l.Name) >= 0 {
			return nil, fmt.Errorf("has two listeners named %s: give each its own NAME://", l.Name)
		}
		all = append(all, l)
	}
	return all, nil
}

// parseVoters reads a list of ID@HOST:PORT.
func parseVoters(p parsed) ([]Voter, error) { return parseVoterEntries(p.entries()) }

func parseVoterEntries(entries []string) ([]Voter, error) {
	var voters []Voter
	for _, entry := range entries {
		idText, addr, _ := strings.Cut(entry, "@")
		id, err := strconv.ParseUint(idText, 10, 31)
		host, port, ok := splitAddr(addr)
		if err != nil || !ok || host == "" || port == 0 {
			return nil, fmt.Errorf("has the entry %s, which is not ID@HOST:PORT with a host and a fixed port", source.Quote(entry))
		}
		v := Voter{ID: ids.Node(id), Addr: Listener{Host: host, Port: port}.Addr()}
		for _, other := range voters {
			if other.ID == v.ID || other.Addr == v.Addr {
				return nil, fmt.Errorf("has both %d@%s and %s: each voter needs its own id and address", other.ID, other.Addr, entry)
			}
		}
		voters = append(voters, v)
	}
	return voters, nil
}

// parseProtocols reads a list of NAME:PROTOCOL.
func parseProtocols(p parsed) (map[string]string, error) {
	known := protocolNames()
	protocols := map[string]string{}
	for _, entry := range source.NonEmpty(source.SplitList(strings.ToUpper(p.text))) {
		name, protocol, _ := strings.Cut(entry, ":")
		name, protocol = strings.TrimSpace(name), strings.TrimSpace(protocol)
		if !source.IsWord(name, "-_") || !slices.Contains(known, protocol) {
			return nil, fmt.Errorf("has the entry %s, which is not NAME:PROTOCOL with one of %s",
				source.Quote(entry), strings.Join(known, ", "))
		}
		if earlier, ok := protocols[name]; ok && earlier != protocol {
			return nil, fmt.Errorf("gives %s two protocols: keep one", name)
		}
		protocols[name] = protocol
	}
	return protocols, nil
}

// ParseAdvertised reads a HOST:PORT that clients can dial.
func ParseAdvertised(addr string) (Listener, error) {
	const longestHost = 253
	host, port, ok := splitAddr(strings.TrimSpace(addr))
	if !ok || isWildcard(host) || port == 0 || len(host) > longestHost {
		return Listener{}, fmt.Errorf("%s is no address that a client can dial: give HOST:PORT, such as localhost:19092",
			source.Quote(addr))
	}
	return Listener{Host: host, Port: port}, nil
}

func splitAddr(addr string) (host string, port int, ok bool) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return "", 0, false
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	_, notIP := netip.ParseAddr(host)
	return host, int(number), err == nil && (host == "" || notIP == nil || source.IsWord(host, "-_."))
}

// isWildcard reports whether binding the host binds all interfaces.
func isWildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "" || err == nil && ip.IsUnspecified()
}

// Collides reports whether the two listeners surely cannot both be bound.
func (l Listener) Collides(other Listener) bool {
	return l.Port != 0 && l.Port == other.Port && (l.Host == other.Host || isWildcard(l.Host) || isWildcard(other.Host))
}

func findListener(all []Listener, name string) int {
	return slices.IndexFunc(all, func(l Listener) bool { return l.Name == name })
}

func listenerStrings(all []Listener) []string {
	entries := make([]string, len(all))
	for i, l := range all {
		entries[i] = l.String()
	}
	return entries
}
