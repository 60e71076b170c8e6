package certs

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The errors of this package's formats lack a subject. storeError puts the store's name before them.
var (
	errFormat = errors.New("is not PEM, PKCS12 or JKS: name a file in one of these formats")
	errNoKey  = errors.New("holds no private key: a key store needs the key and its certificate together")
	errKeyPwd = errors.New("holds a key that the password does not open: check ssl.key.password")
)

// format is one way to store keys and certificates.
type format interface {
	// key returns the private key, and certificates among which are its own and its issuers'.
	key(data []byte, storePassword, keyPassword string) (crypto.PrivateKey, []*x509.Certificate, error)
	// trusted returns the certificates that the data vouches for as a trust store.
	trusted(data []byte, password string) ([]*x509.Certificate, error)
}

// format tells a store's format by its content and ignores the configured type, because Java too opens a PKCS12 file
// under the default type JKS.
func (c contents) format() (format, error) {
	switch {
	case c.failure != "":
		return nil, errors.New(c.failure)
	case c.data == "":
		return nil, errors.New("is empty")
	case strings.HasPrefix(c.data, jksMagic):
		return jksFormat{}, nil
	case len(c.data) > 1 && c.data[0] == 0x30 && c.data[1] >= 0x80: // a long ASN.1 sequence
		return pkcs12Format{}, nil
	default:
		return pemFormat{}, nil
	}
}

// keyPair reads the contents as a key store.
func (c contents) keyPair(storePassword, keyPassword string) (_ tls.Certificate, err error) {
	defer recoverAsError(&err)
	f, err := c.format()
	if err != nil {
		return tls.Certificate{}, err
	}
	key, certificates, err := f.key([]byte(c.data), storePassword, keyPassword)
	if err != nil {
		return tls.Certificate{}, err
	}
	chain, _, err := chainOf(key, certificates)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair := tls.Certificate{PrivateKey: key, Leaf: chain[0]}
	for _, link := range chain {
		pair.Certificate = append(pair.Certificate, link.Raw)
	}
	return pair, nil
}

// pool reads the contents as a trust store.
func (c contents) pool(password string) (_ *x509.CertPool, err error) {
	defer recoverAsError(&err)
	f, err := c.format()
	if err != nil {
		return nil, err
	}
	certificates, err := f.trusted([]byte(c.data), password)
	if err != nil {
		return nil, err
	}
	if len(certificates) == 0 {
		return nil, errors.New("holds no certificate: add those of the CAs to trust")
	}
	return poolOf(certificates), nil
}

// recoverAsError turns a panic into an error. The libraries that decrypt keys trust the lengths in their
// input, and a damaged renewal must not end a running broker.
func recoverAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Errorf("%v", cause))
	}
}

func damaged(cause error) error {
	return fmt.Errorf("is cut short, damaged or of a kind that kserve cannot read (%w): write it anew", cause)
}

// chainOf picks the key's certificate and then each issuer, since stores keep them in any order
// and among others. It also returns those others.
func chainOf(key crypto.PrivateKey, certificates []*x509.Certificate) (chain, others []*x509.Certificate, err error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, nil, errors.New("holds a key that cannot sign: use an RSA, ECDSA or Ed25519 key")
	}
	if len(certificates) == 0 {
		return nil, nil, errors.New("holds a key but no certificate: a key store needs them together")
	}
	public := signer.Public().(interface{ Equal(crypto.PublicKey) bool }) // true of all that x509 parses
	others = slices.Clone(certificates)
	next := slices.IndexFunc(others, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	if next < 0 {
		return nil, nil, errors.New("holds a key that matches none of its certificates: " +
			"pair the key with the certificate that was issued for it")
	}
	for next >= 0 {
		link := others[next]
		chain, others = append(chain, link), slices.Delete(others, next, next+1)
		next = slices.IndexFunc(others, func(c *x509.Certificate) bool {
			return bytes.Equal(c.RawSubject, link.RawIssuer) && !slices.ContainsFunc(chain, c.Equal) && link.CheckSignatureFrom(c) == nil
		})
	}
	return chain, others, nil
}

func parseCertificates(encoded [][]byte) ([]*x509.Certificate, error) {
	certificates := make([]*x509.Certificate, len(encoded))
	for i, der := range encoded {
		var err error
		certificates[i], err = x509.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("holds a certificate that cannot be read, number %d of %d (%w): replace or remove it",
				i+1, len(encoded), err)
		}
	}
	return certificates, nil
}

// parseKey reads a key that is not encrypted. Labels are no guide, as tools mix them up.
func parseKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		return nil, errors.New("holds a key that is damaged or of an unknown kind: use an RSA, ECDSA or Ed25519 key")
	}
	return key, nil
}
