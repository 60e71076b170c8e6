package web

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Guard decides who may call the routes behind it. It always refuses a browser's page of another origin.
type Guard struct {
	// Token, unless empty, must come with every request, whatever the cluster is like.
	Token string
	// MetricsToken is the same for MetricsPath alone, where Token will do as well.
	MetricsToken string
	// MetricsPath is the one path that the metrics token opens.
	MetricsPath string
	// Exposed says that other machines can call, so that a token is needed whatever the cluster is like.
	Exposed bool
	// Security says when else a token is needed, and supplies the tokens that are not given here.
	Security Security
	// Hosts are the names, besides loopback's, by which the server may be called without a token.
	Hosts []string
}

// CheckCurrent returns why a request must be refused, or nil. A caller that has a token never waits for the cluster.
func (g Guard) CheckCurrent(r *http.Request) error {
	return g.check(r, func() Verdict { return g.Security.Current(r.Context()) })
}

// CheckKnown is like CheckCurrent, but goes by the metadata that the process has already, and never waits.
func (g Guard) CheckKnown(r *http.Request) error { return g.check(r, g.Security.Known) }

func (g Guard) check(r *http.Request, verdict func() Verdict) error {
	scrape := r.URL.Path == g.MetricsPath
	switch api, metrics := g.tokensOf(r); {
	case fromOtherOrigin(r):
		return Errorf(http.StatusForbidden, "the request comes from a page of another origin: "+
			"call the API from a program, not from a browser's page")
	case api, metrics && scrape:
		return nil
	case g.Exposed:
		return g.demandToken(r, "it listens beyond loopback")
	case g.Token != "", g.MetricsToken != "" && scrape:
		return g.demandToken(r, "it was started with one")
	}
	if scrape {
		verdict = g.scrapeVerdict
	}
	switch v := verdict(); {
	case v.Access == NotStarted:
		return Errorf(http.StatusServiceUnavailable, "%s: try again once kserve is ready; if it then needs a token, %s",
			v.Reason, g.whereTokenIs(r))
	case v.Outage != nil:
		return fmt.Errorf("%w; until it is back, %w", v.Outage, g.demandToken(r, v.Reason))
	case v.Access != Open:
		return g.demandToken(r, v.Reason)
	case !g.isOwnHost(r.Host):
		// After DNS rebinding, a foreign page has the same origin as this server. Only the Host header shows that.
		return Errorf(http.StatusForbidden, "this server is not known as %.100q: "+
			"call it as localhost, or start it with --http-token and send that token", r.Host)
	}
	return nil
}

// scrapeVerdict goes by the last metadata that the process has applied, and is Open unless that or the process is secured.
// A scrape has only this process's counts, and is needed most while the quorum is down or the cluster is being upgraded.
func (g Guard) scrapeVerdict() Verdict {
	if known := g.Security.Known(); known.Access == Closed {
		return known
	}
	return Verdict{Access: Open}
}

// Unexplained is the answer of /readyz to a probe that may not be told why the process is not ready.
const Unexplained = "not ready: the cluster is secured, so send this server's token to be told why; " +
	"it is the server's --" + TokenFile + ", or else in the file " + TokenFile + " of its data directory"

// MayExplain reports whether a probe may be told why the process is not ready, which can name nodes, files and topics.
func (g Guard) MayExplain(r *http.Request) bool {
	api, metrics := g.tokensOf(r)
	return api || metrics || g.Security.Known().Access != Closed
}

// fromOtherOrigin goes by the headers that a page cannot set. Unlike [http.CrossOriginProtection] it
// makes no exception for GET, since a trace shows what clients send.
func fromOtherOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return true
	}
	origin := r.Header.Get("Origin")
	return origin != "" && !strings.EqualFold(origin, "http://"+r.Host) &&
		!strings.EqualFold(origin, "https://"+r.Host) // behind a proxy that adds TLS
}

// HasToken reports whether a request has the token that opens every route.
func (g Guard) HasToken(r *http.Request) bool {
	api, _ := g.tokensOf(r)
	return api
}

// tokensOf reports which of the process's tokens a request has.
func (g Guard) tokensOf(r *http.Request) (api, metrics bool) {
	sent := bearerOf(r)
	if sent == "" {
		return false, false
	}
	// Comparing digests hides a token's length too.
	digest := sha256.Sum256([]byte(sent))
	is := func(token string) bool {
		want := sha256.Sum256([]byte(token))
		return subtle.ConstantTimeCompare(digest[:], want[:]) == 1
	}
	own := g.Security.Tokens()
	return is(cmp.Or(g.Token, own.API)), is(cmp.Or(g.MetricsToken, own.Metrics))
}

// demandToken returns the refusal of a request that lacks the token which it needs for the given reason.
func (g Guard) demandToken(r *http.Request, reason string) error {
	g.Security.Tokens() // This creates the token file that the answer names.
	problem := "send it as Authorization: Bearer TOKEN"
	if _, metrics := g.tokensOf(r); metrics {
		problem = "the token that was sent is only for " + g.MetricsPath
	} else if bearerOf(r) != "" {
		problem = "the token is not this server's"
	}
	return Errorf(http.StatusUnauthorized, "this server needs a token, as %s: %s; %s", reason, problem, g.whereTokenIs(r))
}

// whereTokenIs says where to find the weakest token that lets a request in.
func (g Guard) whereTokenIs(r *http.Request) string {
	name := TokenFile
	if r.URL.Path == g.MetricsPath {
		name = MetricsTokenFile
	}
	return "it is the server's --" + name + ", or else in the file " + name + " of its data directory"
}

func (g Guard) isOwnHost(addr string) bool {
	host := hostOf(addr)
	return IsLoopback(addr) || host != "" && slices.ContainsFunc(g.Hosts, func(h string) bool { return strings.EqualFold(h, host) })
}

// IsLoopback reports whether HOST or HOST:PORT can only mean this machine.
func IsLoopback(addr string) bool {
	host := hostOf(addr)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func hostOf(addr string) string {
	if host, _, err := net.SplitHostPort(addr); err == nil {
		return host
	}
	return strings.Trim(addr, "[]")
}

// recheckInterval is how often an open stream asks the cluster whether its caller may still read it.
const recheckInterval = time.Second

// AwaitRefusal returns once the guard would refuse a request that it has let in, or the request's context ends.
func (g Guard) AwaitRefusal(r *http.Request) {
	for {
		select {
		case <-time.After(recheckInterval):
		case <-r.Context().Done():
			return
		}
		if g.CheckCurrent(r) != nil {
			return
		}
	}
}
