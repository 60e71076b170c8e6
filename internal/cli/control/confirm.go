package control

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/web"
	"github.com/kserve-broker/kserve/internal/web/api"
)

const defaultBrokerAddr = "127.0.0.1:9092"

// errNoToken marks a server's refusal for want of its token.
var errNoToken = errors.New("give it with --token or KSERVE_HTTP_TOKEN")

// Confirm refuses to go on unless the server at the HTTP address belongs to the cluster that the user
// means. Any kserve may hold the default HTTP port, and ids that are stored, such as the cluster's, are
// shared by copies. So it goes by the ports that the process holds, and by the ids of the brokers' runs.
func (c *Client) Confirm() error {
	named := givenAddresses{http: strings.TrimSpace(c.HTTP) != ""}
	brokers := cli.SplitList(c.BootstrapServer)
	named.brokers = len(brokers) > 0
	if c.confirmed || named.http && !named.brokers {
		return nil
	}
	if !named.brokers {
		brokers = []string{defaultBrokerAddr}
	}
	server, err := c.identify()
	if err != nil {
		return err
	}
	var found []probeResult
	for _, addr := range brokers {
		last := server.probe(cli.WithoutListenerName(addr))
		found = append(found, last)
		if last.held || last.run != "" {
			break
		}
	}
	err = server.checkSameCluster(named, found)
	c.confirmed = err == nil
	return err
}

// givenAddresses says which addresses the user has given, by a flag or its variable.
type givenAddresses struct{ http, brokers bool }

// An httpServer is the process at the HTTP address.
type httpServer struct {
	api.Identity
	addr string
	// host is its IP address. It is valid only if nothing between it and this process translates addresses.
	host netip.Addr
}

// A probeResult is what has been learnt about a broker's address.
type probeResult struct {
	addr        string
	held        bool   // the HTTP server's own process holds it
	run         string // the id of the run that has answered there, if one has
	unreachable bool   // no connection could be made
	failure     error  // why no run has answered
}

func (c *Client) identify() (server httpServer, err error) {
	var caller, callee string
	ctx := httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		caller, callee = got.Conn.LocalAddr().String(), got.Conn.RemoteAddr().String()
	}})
	resp, err := c.send(ctx, http.MethodGet, "/api/v1/identity", nil)
	if err != nil {
		return server, err
	}
	defer resp.Body.Close()
	server.addr = resp.Request.URL.Host
	if resp.StatusCode == http.StatusNotFound {
		return server, fmt.Errorf("the server at %s does not say which cluster it belongs to: check --http, "+
			"or if it is an older kserve, run this command with that release", server.addr)
	}
	if resp.StatusCode != http.StatusOK {
		return server, httpFailure(resp)
	}
	server.Identity, err = decodeAnswer[api.Identity](resp.Body)
	if end, err := netip.ParseAddrPort(callee); err == nil && server.Caller == caller && server.Callee == callee {
		server.host = end.Addr()
	}
	return server, err
}

// probe finds out whose broker is at an address. It asks the broker only if the server's own ports do not tell. That way it
// works on a broker that a fault has silenced, and its request does not count against a fault rule.
func (s httpServer) probe(addr string) probeResult {
	if s.holds(resolve(addr)) {
		return probeResult{addr: addr, held: true}
	}
	return askForRun(addr)
}

// resolve returns an address's IP addresses and port. It returns none if the lookup fails, as a dial would then fail too.
func resolve(addr string) (targets []netip.AddrPort) {
	ctx, cancel := context.WithTimeout(context.Background(), httpDialTimeout)
	defer cancel()
	host, service, _ := net.SplitHostPort(addr)
	port, _ := net.DefaultResolver.LookupPort(ctx, "tcp", service)
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, ip := range ips {
		targets = append(targets, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
	}
	return targets
}

// holds reports whether a connection from here to one of the targets ends at a port of the server's process.
func (s httpServer) holds(targets []netip.AddrPort) bool {
	for _, target := range targets {
		onItsHost := target.Addr() == s.host || target.Addr().IsLoopback() && s.host.IsLoopback()
		for _, text := range s.Bound {
			bound, _ := netip.ParseAddrPort(text) // An address that cannot be parsed matches nothing.
			if onItsHost && bound.Port() == target.Port() && (bound.Addr() == target.Addr() || bound.Addr().IsUnspecified()) {
				return true
			}
		}
	}
	return false
}

func (s httpServer) advertises(addr string) bool {
	port := func(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }
	return slices.ContainsFunc(s.Advertised, func(own string) bool {
		return strings.EqualFold(own, addr) || web.IsLoopback(own) && web.IsLoopback(addr) && port(own) == port(addr)
	})
}

// checkSameCluster decides from the probes' results, of which only the last can be conclusive.
func (s httpServer) checkSameCluster(named givenAddresses, found []probeResult) error {
	const remedy = "give the HTTP address of the cluster that you mean with --http or KSERVE_HTTP"
	last := found[len(found)-1]
	switch {
	case last.held, slices.Contains(s.Runs, last.run):
		return nil
	case last.run != "":
		return fmt.Errorf("the broker at %s and the HTTP API at %s belong to different clusters, so nothing was done: %s; "+
			"a kserve that found its HTTP port taken has none, until it is started with --http", last.addr, s.addr, remedy)
	case !named.brokers && last.unreachable:
		return nil // There is no other cluster that could be meant.
	case named.http && slices.ContainsFunc(found, func(f probeResult) bool { return s.advertises(f.addr) }):
		return nil
	}
	// Behind mapped ports, this is also what a broker looks like that a fault has silenced.
	alone := "--http " + s.addr
	if named.brokers {
		alone += ` --bootstrap-server ""`
	}
	return fmt.Errorf("nothing shows that the broker at %s belongs to the cluster whose HTTP API is at %s, so nothing was done: %w: %s; "+
		"if it is this one, and its broker cannot answer, give %s", last.addr, s.addr, last.failure, remedy, alone)
}
