package certs

import (
	"crypto"
	"crypto/x509"
	"errors"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

type pkcs12Format struct{}

func (pkcs12Format) key(data []byte, password, _ string) (crypto.PrivateKey, []*x509.Certificate, error) {
	key, first, rest, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, nil, pkcs12Error(err, password)
	}
	return key, append([]*x509.Certificate{first}, rest...), nil
}

func (f pkcs12Format) trusted(data []byte, password string) ([]*x509.Certificate, error) {
	if single, err := x509.ParseCertificate(data); err == nil { // a .cer file starts as PKCS12 does
		return []*x509.Certificate{single}, nil
	}
	if certificates, err := pkcs12.DecodeTrustStore(data, password); err == nil {
		return certificates, nil
	}
	key, certificates, err := f.key(data, password, "")
	if errors.Is(err, errNoKey) {
		return openUnmarked(data, password) // the library got far enough to check the file's MAC
	} else if err != nil {
		return nil, err
	}
	// A key store serves as trust store. Java then trusts the key's own certificate, and its
	// issuers only if they are entries too, for which keytool stores them a second time.
	chain, others, err := chainOf(key, certificates)
	if err != nil {
		return nil, err
	}
	return append(others, chain[0]), nil
}

// pkcs12Error words the library's errors, most of which differ only in their text.
func pkcs12Error(err error, password string) error {
	switch text := err.Error(); {
	case errors.Is(err, pkcs12.ErrIncorrectPassword) && password == "":
		return errors.New("is a PKCS12 store with a password: set the store's password")
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return errors.New("does not open with its password: check the store's password")
	case strings.Contains(text, pkcs12.ErrDecryption.Error()):
		return errors.New("holds a key with a password of its own: give a PKCS12 store and its key the same one")
	case strings.Contains(text, "private key missing"):
		return errNoKey
	case strings.Contains(text, "exactly one key bag"):
		return errors.New("holds several keys: copy the one to use into a store of its own, with keytool -importkeystore -srcalias")
	default:
		return damaged(err)
	}
}
