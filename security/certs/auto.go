package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
)

// CAFile is the file in [Auto]'s directory that clients are to trust.
const CAFile = "ca.pem"

// Each of these files holds a key together with its certificate, so that a crash cannot leave one without the other.
const (
	caKeyFile  = "ca-key.pem"
	serverFile = "server.pem"
)

const (
	day    = 24 * time.Hour
	caLife = 20 * 365 * day
	// serverLife is within the 825 days that Apple's systems accept.
	serverLife = 820 * day
	// renewBefore is the validity that a certificate must have left at a start. A process can therefore run for at
	// least that long.
	renewBefore = 365 * day
	// backdate allows for a client whose clock is behind.
	backdate = day
)

// Auto returns a key and a certificate for the hosts, from a CA that it keeps in dir. The CA stays
// from one start to the next, so that clients go on trusting it. Loopback is always among the hosts.
func Auto(disk vfs.FS, dir string, hosts []string) (config.PEM, error) {
	made, err := auto(disk, dir, hosts, time.Now())
	if err != nil {
		return config.PEM{}, fmt.Errorf("cannot make a certificate in %q: %w", dir, err)
	}
	return made, nil
}

func auto(disk vfs.FS, dir string, hosts []string, now time.Time) (config.PEM, error) {
	if err := vfs.MkdirDurable(disk, dir); err != nil {
		return config.PEM{}, err
	}
	ca, err := readPair(disk, filepath.Join(dir, caKeyFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && endsSoon(ca, now) {
		ca, err = issue(disk, filepath.Join(dir, caKeyFile), caTemplate(now), nil)
	}
	if err != nil {
		return config.PEM{}, err
	}
	trusted := encodePEM(certificateLabel, ca.Leaf.Raw)
	if old, _ := vfs.ReadFile(disk, filepath.Join(dir, CAFile)); string(old) != trusted {
		if err := vfs.WriteAtomic(disk, filepath.Join(dir, CAFile), []byte(trusted)); err != nil {
			return config.PEM{}, err
		}
	}

	want := serverTemplate(hosts, now)
	server, err := readPair(disk, filepath.Join(dir, serverFile))
	if err != nil || !stillServes(server, want, ca, now) {
		server, err = issue(disk, filepath.Join(dir, serverFile), want, &ca)
		if err != nil {
			return config.PEM{}, err
		}
	}
	key, err := encodeKey(server)
	return config.PEM{Key: key, Chain: encodePEM(certificateLabel, server.Leaf.Raw), Trusted: trusted}, err
}

func endsSoon(pair tls.Certificate, now time.Time) bool {
	return pair.Leaf.NotAfter.Sub(now) < renewBefore
}

func stillServes(server tls.Certificate, want *x509.Certificate, ca tls.Certificate, now time.Time) bool {
	have := server.Leaf
	return !endsSoon(server, now) && !now.Before(have.NotBefore) && have.CheckSignatureFrom(ca.Leaf) == nil &&
		slices.Equal(have.DNSNames, want.DNSNames) && slices.EqualFunc(have.IPAddresses, want.IPAddresses, net.IP.Equal)
}

func caTemplate(now time.Time) *x509.Certificate {
	return &x509.Certificate{
		// A client may trust several of these, and some libraries find an issuer by its name alone.
		Subject:   pkix.Name{CommonName: "kserve local CA " + rand.Text()[:8]},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(caLife),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
}

func serverTemplate(hosts []string, now time.Time) *x509.Certificate {
	c := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "kserve"},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(serverLife),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	names := []string{"localhost", "127.0.0.1", "::1"}
	for _, host := range hosts {
		names = append(names, strings.ToLower(strings.Trim(host, "[].")))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		switch ip, err := netip.ParseAddr(name); {
		case err == nil && !ip.IsUnspecified():
			c.IPAddresses = append(c.IPAddresses, ip.AsSlice())
		case err != nil && name != "":
			c.DNSNames = append(c.DNSNames, name)
		}
	}
	return c
}

func readPair(disk vfs.FS, path string) (tls.Certificate, error) {
	data, err := vfs.ReadFile(disk, path)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := contents{data: string(data)}.keyPair("", "")
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s %w; or delete it to start afresh, and give clients the new %s",
			filepath.Base(path), err, CAFile)
	}
	return pair, nil
}

// issue makes a key and its certificate, and stores them. With no issuer it signs for itself.
func issue(disk vfs.FS, path string, template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	pair, err := newPair(template, issuer)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := encodeKey(pair)
	if err != nil {
		return tls.Certificate{}, err
	}
	return pair, vfs.WriteAtomic(disk, path, []byte(key+encodePEM(certificateLabel, pair.Leaf.Raw)))
}

func newPair(template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func encodeKey(pair tls.Certificate) (string, error) {
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	return encodePEM("PRIVATE KEY", der), err
}

func encodePEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}
