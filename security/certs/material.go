package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"github.com/kserve-broker/kserve/internal/config"
)

// material is what one version of a listener's settings and files amounts to. It never changes.
type material struct {
	own        tls.Certificate // empty on a node that only dials, and has no key
	ownUser    string
	trusted    *x509.CertPool // nil without a trust store
	ciphers    config.Ciphers
	rules      config.PrincipalRules
	verifyHost bool
	// server also holds the keys of the session tickets, so no session outlives its material.
	server *tls.Config
}

func load(in input) (*material, error) {
	m := &material{verifyHost: in.VerifyHost}
	var err error
	if m.ciphers, err = in.Ciphers(); err != nil {
		return nil, fmt.Errorf("ssl.cipher.suites %w", err)
	}
	if m.rules, err = config.ParsePrincipalRules(in.PrincipalRules); err != nil {
		return nil, fmt.Errorf("ssl.principal.mapping.rules %w", err)
	}
	if in.Keys.IsSet() {
		if m.own, err = in.keys.keyPair(in.Keys.Password, in.KeyPassword); err != nil {
			return nil, storeError(in.Keys, err)
		}
		m.ownUser, _ = userOf(m.own.Leaf, m.rules) // rules that are meant for clients need not fit it
	}
	if in.Trust.IsSet() {
		if m.trusted, err = in.trust.pool(in.Trust.Password); err != nil {
			return nil, storeError(in.Trust, err)
		}
	}
	m.server = m.newServer(in.ClientAuth)
	return m, nil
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
		case m.trusted == nil:
			// The system's CAs sell certificates to anybody, so they never vouch for a client.
			return refusal(chain[0], errors.New("the listener has no trust store"))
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

// isOwn reports whether a peer shows this listener's own certificate. If the handshake then ends
// well, it holds the same private key, as the brokers of one process do, and no CA could say more.
func (m *material) isOwn(leaf *x509.Certificate) bool {
	return m.own.Leaf != nil && m.own.Leaf.Equal(leaf)
}

// verify checks a chain against the trust store, or without one against the system's CAs.
func (m *material) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	options := x509.VerifyOptions{Roots: m.trusted, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{usage}}
	if _, err := chain[0].Verify(options); err != nil {
		return refusal(chain[0], err)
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
		return refusal(leaf, fmt.Errorf("%w; add the name to it, or set ssl.endpoint.identification.algorithm to nothing", err))
	}
	return nil
}

func refusal(leaf *x509.Certificate, why error) error {
	return fmt.Errorf("the certificate of %.200q, issued by %.200q, is not trusted: %w", subjectOf(leaf), leaf.Issuer, why)
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}
