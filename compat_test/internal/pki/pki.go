// Package pki makes throwaway certificates and signed tokens for tests.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// key serves every purpose, since making one is slow and no test is about telling keys apart.
var key = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

func must[T *rsa.PrivateKey | *x509.Certificate | []byte](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A Holder has a certificate, and its key.
type Holder struct {
	// File holds both as PEM, and CertFile only the certificate.
	File, CertFile string
	cert           *x509.Certificate
}

// NewCA returns a certificate authority.
func NewCA(t *testing.T, name string) *Holder {
	t.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	return sign(t, template, template)
}

// Issue returns a certificate for the name that is valid for the addresses.
func (ca *Holder) Issue(t *testing.T, name string, addrs ...net.IP) *Holder {
	t.Helper()
	return sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: addrs}, ca.cert)
}

func sign(t *testing.T, template, issuer *x509.Certificate) *Holder {
	t.Helper()
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der := must(x509.CreateCertificate(rand.Reader, template, issuer, key().Public(), key()))
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key()))})
	return &Holder{Write(t, string(keyPEM)+string(certPEM)), Write(t, string(certPEM)), must(x509.ParseCertificate(der))}
}

// ClientConfig trusts the CA and, unless it is nil, shows the holder's certificate whoever asks.
func (ca *Holder) ClientConfig(h *Holder) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(ca.cert)
	if h != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{h.cert.Raw}, PrivateKey: key()}, nil
		}
	}
	return config
}

var encode = base64.RawURLEncoding.EncodeToString

// KeySet returns the JWKS that verifies what Token returns.
func KeySet() string {
	return fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":"k","use":"sig","alg":"RS256","n":%q,"e":"AQAB"}]}`, encode(key().N.Bytes()))
}

// Token returns a JWT from the issuer "tests" for the audience "kafka".
func Token(subject string, expires time.Time) string {
	claims := fmt.Sprintf(`{"sub":%q,"iss":"tests","aud":"kafka","iat":%d,"exp":%d}`, subject, expires.Add(-2*time.Hour).Unix(), expires.Unix())
	signed := encode([]byte(`{"alg":"RS256","kid":"k"}`)) + "." + encode([]byte(claims))
	sum := sha256.Sum256([]byte(signed))
	return signed + "." + encode(must(rsa.SignPKCS1v15(nil, key(), crypto.SHA256, sum[:])))
}

// Write puts text into a new file that ends with the test.
func Write(t *testing.T, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
