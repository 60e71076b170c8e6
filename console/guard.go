package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// TokenFile is where, in the data directory, a token that kserve has made is kept.
const TokenFile = "http-token"

// Guard says who may use the API. No page of another origin ever may.
type Guard struct {
	// Token, unless empty, must come with every request.
	Token string
	// Hosts are the names, besides loopback's, by which a console without a token may be called.
	Hosts []string
}

func (g Guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := g.check(r); err != nil {
			fail(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g Guard) check(r *http.Request) error {
	switch {
	case fromOtherOrigin(r):
		return refuse(http.StatusForbidden, "the request comes from a page of another origin: call the API from a program, not from a browser's page")
	case g.Token != "":
		return g.checkToken(r.Header.Get("Authorization"))
	case !g.expects(r.Host):
		// A page whose name was rebound to this address is its own origin. Only the name gives it away.
		return refuse(http.StatusForbidden, "this server is not known as %.100q: call it as localhost, or start it with --http-token and send that token", r.Host)
	}
	return nil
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

func (g Guard) checkToken(authorization string) error {
	const where = "it is the server's --http-token, or else in the file " + TokenFile + " of its data directory"
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return refuse(http.StatusUnauthorized, "this server needs a token, sent as Authorization: Bearer TOKEN; %s", where)
	}
	// Comparing digests hides the token's length too.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(g.Token))
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return refuse(http.StatusUnauthorized, "the token is not this server's; %s", where)
	}
	return nil
}

func (g Guard) expects(addr string) bool {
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

// ParseToken takes a token as it is typed or saved, and checks that a header can carry it.
func ParseToken(text string) (string, error) {
	token := strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("a token must be one word of ASCII letters, digits and punctuation")
	}
	return token, nil
}
