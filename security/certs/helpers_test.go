package certs

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/config"
)

// wantError fails unless err has the text. With no text, it fails unless err is nil.
func wantError(t *testing.T, name string, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got error %v, want %q", name, err, text)
	}
}

func newCA() *tls.Certificate { return new(must.Value(newPair(caTemplate(time.Now()), nil))) }

// newLeaf returns a certificate for loopback, good for servers and clients unless changed.
func newLeaf(ca *tls.Certificate, name string, changes ...func(*x509.Certificate)) *tls.Certificate {
	template := serverTemplate(nil, time.Now())
	template.Subject = pkix.Name{CommonName: name}
	for _, change := range changes {
		change(template)
	}
	return new(must.Value(newPair(template, ca)))
}

func serverOnly(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} }
func expired(c *x509.Certificate)    { c.NotAfter = time.Now().Add(-time.Hour) }

func certPEM(pair *tls.Certificate) string { return encodePEM(certificateLabel, pair.Leaf.Raw) }
func pairPEM(pair *tls.Certificate) string { return must.Value(encodeKey(*pair)) + certPEM(pair) }

// settingsFor has inline stores. The CA may be nil.
func settingsFor(own, ca *tls.Certificate, auth config.ClientAuth) config.TLS {
	s := config.TLS{Listener: "SSL", ClientAuth: auth, VerifyHost: true, PrincipalRules: "DEFAULT"}
	s.Keys.PEM = pairPEM(own)
	if ca != nil {
		s.Trust.PEM = certPEM(ca)
	}
	return s
}

func open(settings config.TLS) (*Source, error) {
	return Open(func() config.TLS { return settings }, slog.New(slog.DiscardHandler))
}

func writeFile(t *testing.T, data string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "store")
	must.NoError(t, os.WriteFile(path, []byte(data), 0o600))
	return path
}

// clientOf is an ordinary client that trusts the CA, and shows own unless that is nil.
func clientOf(ca, own *tls.Certificate) *tls.Config {
	c := &tls.Config{ServerName: "localhost", RootCAs: poolOf([]*x509.Certificate{ca.Leaf})}
	if own != nil {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
	}
	return c
}

// shake runs a handshake, and returns what each side saw and the errors of both.
func shake(server, client *tls.Config) (atServer, atClient tls.ConnectionState, err error) {
	// A pipe has no buffer, so an alert would wait for a peer that is itself writing.
	near, a := net.Pipe()
	far, b := net.Pipe()
	relay := func(to, from net.Conn) {
		queue := make(chan []byte, 64)
		go func() {
			defer to.Close()
			for data := range queue {
				_, _ = to.Write(data)
			}
		}()
		defer close(queue)
		for {
			data := make([]byte, 1<<15)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			queue <- data[:n]
		}
	}
	go relay(a, b)
	go relay(b, a)

	served := make(chan error)
	go func() {
		conn := tls.Server(far, server)
		err := conn.Handshake()
		atServer = conn.ConnectionState()
		_ = conn.Close()
		served <- err
	}()
	conn := tls.Client(near, client)
	_, err = io.ReadAll(conn) // which takes in the session ticket, or the refusal
	atClient = conn.ConnectionState()
	_ = conn.Close()
	err = errors.Join(<-served, err)
	return atServer, atClient, err
}
