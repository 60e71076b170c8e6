package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"github.com/kserve-broker/kserve/config"
)

// material is what one version of a listener's settings and files amounts to. It never changes.
type material struct {
	own     tls.Certificate // empty on a node that only dials, and has no key
	ownUser string
	// ownIsReplaced says that the settings now name another key, and that own is still in use only because that key
	// could not be loaded.
	ownIsReplaced bool
	trusted       *x509.CertPool // nil without a trust store
	// distrust, unless nil, is why no certificate is trusted but the listener's own.
	distrust error
	// These are the identities of the stores that own and trusted were loaded from.
	keyStore, trustStore string

	ciphers    ciphers
	rules      principalRules
	verifyHost bool
	// server also holds the keys of the session tickets, so no session outlives its material.
	server *tls.Config
}

// load returns usable material even with an error. Each part is loaded independently. A part that fails is taken from
// the last material, unless that could admit somebody whom the new settings keep out.
func load(in input, last *material) (*material, error) {
	m := &material{verifyHost: in.VerifyHost}
	err := cmp.Or(m.loadCiphers(in, last), m.loadRules(in, last), m.loadKey(in, last), m.loadTrust(in, last))
	if m.own.Leaf != nil {
		m.ownUser, _ = userOf(m.own.Leaf, m.rules) // rules that are meant for clients need not fit it
	}
	m.server = m.newServer(in.ClientAuth)
	return m, err
}

func (m *material) loadCiphers(in input, last *material) (err error) {
	m.ciphers, err = chooseCiphers(in.TLS)
	if err != nil {
		m.ciphers = last.ciphers
		return fmt.Errorf("ssl.cipher.suites %w", err)
	}
	return nil
}

func (m *material) loadRules(in input, last *material) (err error) {
	m.rules, err = parsePrincipalRules(in.PrincipalRules)
	if err != nil {
		// Other rules could give a client the name, and so the rights, of somebody else.
		m.rules, m.distrust = last.rules, fmt.Errorf("ssl.principal.mapping.rules %w", err)
		return m.distrust
	}
	return nil
}

func (m *material) loadKey(in input, last *material) error {
	var err error
	switch {
	case in.Keys.IsSet():
		m.own, err = in.keys.keyPair(in.Keys.Password, in.KeyPassword)
		if err != nil {
			err = storeError(in.Keys, err)
		}
	case last.own.Leaf != nil:
		err = errors.New("the settings no longer name a key: set ssl.keystore.location")
	}
	m.keyStore = in.Keys.Identity()
	if err != nil {
		m.ownIsReplaced = m.keyStore != last.keyStore
		m.own, m.keyStore = last.own, last.keyStore
	}
	return err
}

func (m *material) loadTrust(in input, last *material) error {
	if !in.Trust.IsSet() {
		return nil
	}
	trusted, err := in.trust.pool(in.Trust.Password)
	if err == nil {
		m.trusted, m.trustStore = trusted, in.Trust.Identity()
		return nil
	}
	err = storeError(in.Trust, err)
	// The same store may be unreadable for a moment while it is renewed, so its last contents stay. If the settings
	// name another store, the last one may have been replaced for trusting too many, so nobody is trusted.
	if in.Trust.Identity() == last.trustStore {
		m.trusted, m.trustStore = last.trusted, last.trustStore
	} else {
		m.distrust = err
	}
	return err
}

func (m *material) newServer(auth config.ClientAuth) *tls.Config {
	c := m.newConfig()
	if m.own.Leaf != nil {
		c.Certificates = []tls.Certificate{m.own}
	}
	switch auth {
	case config.RequiredClientAuth:
		c.ClientAuth = tls.RequireAnyClientCert
	case config.RequestedClientAuth:
		c.ClientAuth = tls.RequestClientCert
	}
	c.ClientCAs = m.trusted // only tells clients which certificate to pick
	// This runs for resumed sessions too.
	c.VerifyConnection = func(state tls.ConnectionState) error {
		switch chain := state.PeerCertificates; {
		case len(chain) == 0 || m.isOwn(chain[0]):
			return nil
		case m.trusted == nil && m.distrust == nil:
			// The system's CAs sell certificates to anybody, so they never vouch for a client.
			return untrustedError(chain[0], errors.New("the listener has no trust store"))
		default:
			return m.verify(chain, x509.ExtKeyUsageClientAuth)
		}
	}
	return c
}

func (m *material) client(host string) *tls.Config {
	c := m.newConfig()
	c.ServerName = host
	c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &m.own, nil }
	c.InsecureSkipVerify = true // in favour of VerifyConnection
	c.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0] // crypto/tls refuses a server that shows none
		if m.isOwn(leaf) {
			return nil
		}
		if err := m.verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth); err != nil || !m.verifyHost {
			return err
		}
		return verifyHost(leaf, host)
	}
	return c
}

func (m *material) newConfig() *tls.Config {
	return &tls.Config{MinVersion: m.ciphers.MinVersion, MaxVersion: m.ciphers.MaxVersion, CipherSuites: m.ciphers.Suites}
}

// isOwn reports whether a peer shows this listener's own certificate. Such a peer needs no CA: the handshake proves
// that it holds the same private key, as the brokers of one process do.
func (m *material) isOwn(leaf *x509.Certificate) bool {
	return m.own.Leaf != nil && !m.ownIsReplaced && m.own.Leaf.Equal(leaf)
}

// verify checks a chain against the trust store, or without one against the system's CAs.
func (m *material) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	if m.distrust != nil {
		return untrustedError(chain[0], m.distrust)
	}
	options := x509.VerifyOptions{Roots: m.trusted, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{usage}}
	if _, err := chain[0].Verify(options); err != nil {
		return untrustedError(chain[0], err)
	}
	return nil
}

// verifyHost lets the common name stand in where a certificate lists no DNS name. Java does, so
// the certificates of many Kafka clusters rely on it.
func verifyHost(leaf *x509.Certificate, host string) error {
	named := *leaf
	if len(leaf.DNSNames) == 0 && net.ParseIP(host) == nil {
		named.DNSNames = []string{leaf.Subject.CommonName}
	}
	if err := named.VerifyHostname(host); err != nil {
		return untrustedError(leaf, fmt.Errorf("%w; add the name to it, or set ssl.endpoint.identification.algorithm to nothing", err))
	}
	return nil
}

func untrustedError(leaf *x509.Certificate, why error) error {
	return fmt.Errorf("the certificate of %.200q, issued by %.200q, is not trusted: %w", subjectOf(leaf), leaf.Issuer, why)
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}
