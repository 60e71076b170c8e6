package security

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/security/certs"
)

// recordedClient is a client that sends fixed bytes, whatever it is told.
type recordedClient struct {
	net.Conn
	sends io.Reader
}

func (c recordedClient) Read(p []byte) (int, error) { return c.sends.Read(p) }
func (recordedClient) Write(p []byte) (int, error)  { return len(p), nil }

// explainHandshake knows these errors of crypto/tls only by their text, which a new Go could change.
func TestAClientsObjectionToTheCertificateIsExplained(t *testing.T) {
	made, err := certs.Auto(vfs.NewMem(), "tls", nil)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair([]byte(made.Chain), []byte(made.Key))
	if err != nil {
		t.Fatal(err)
	}
	// Under TLS 1.3 the alert should be encrypted, but OpenSSL sends it in the clear.
	const unknownCA = "\x15\x03\x03\x00\x02\x02\x30"
	for version, cause := range map[uint16]string{tls.VersionTLS12: "unknown certificate authority", tls.VersionTLS13: "bad record MAC"} {
		near, far := net.Pipe()
		go func() { _ = tls.Client(near, &tls.Config{ServerName: "localhost", MaxVersion: version}).Handshake() }()
		hello := make([]byte, 1<<14)
		n, _ := far.Read(hello)
		far.Close()

		client := recordedClient{far, strings.NewReader(string(hello[:n]) + unknownCA)}
		got := fmt.Sprint(explainHandshake(tls.Server(client, &tls.Config{Certificates: []tls.Certificate{pair}}).Handshake()))
		if !strings.Contains(got, "check that it trusts this broker's CA") || !strings.Contains(got, cause) {
			t.Errorf("%s: got %s", tls.VersionName(version), got)
		}
	}
}
