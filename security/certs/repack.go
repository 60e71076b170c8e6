package certs

import (
	"crypto"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"
	"software.sslmate.com/src/go-pkcs12"
)

// The PKCS12 library can decrypt two things that it has no entry point for. They are repacked
// here into a store of the shape that it reads (RFC 7292), which spares us ciphers of our own.

// openUnmarked reads a store from openssl pkcs12 -nokeys, whose certificates lack Java's mark of
// trust. The caller has checked its MAC.
func openUnmarked(data []byte, password string) ([]*x509.Certificate, error) {
	var store struct {
		Version int
		Content struct {
			Type  asn1.ObjectIdentifier
			Safes []byte `asn1:"explicit,tag:0"`
		}
	}
	var safes []asn1.RawValue
	if _, err := asn1.Unmarshal(data, &store); err != nil {
		return nil, damaged(err)
	}
	if _, err := asn1.Unmarshal(store.Content.Safes, &safes); err != nil {
		return nil, damaged(err)
	}
	var blocks []*pem.Block
	for _, safe := range safes {
		more, err := openSafe(safe.FullBytes, password)
		if err != nil {
			return nil, damaged(err)
		}
		blocks = append(blocks, more...)
	}
	return certificatesIn(blocks)
}

// openOldKey decrypts a PKCS#8 key under PBE-SHA1-3DES and its kin. Guides for Kafka ask for
// those, because Java long read no newer scheme.
func openOldKey(der []byte, password string) (crypto.PrivateKey, error) {
	shroudedKeyBag := sequence(oid(1, 2, 840, 113549, 1, 12, 10, 1, 2), explicit(der))
	blocks, err := openSafe(plainContent(sequence(shroudedKeyBag)), password)
	switch {
	case err == nil:
		return parseKey(blocks[0].Bytes)
	case strings.Contains(err.Error(), "not supported"):
		return nil, fmt.Errorf("holds a key in an encryption that kserve cannot read (%w): "+
			"convert it with openssl pkcs8 -topk8 -v2 aes256", err)
	default:
		return nil, errKeyPwd
	}
}

// openSafe decrypts one safe and returns what it holds. The library wants a store of two safes under a MAC (RFC 9579),
// so this builds one. That MAC protects nothing.
func openSafe(safe []byte, password string) ([]*pem.Block, error) {
	const salt, rounds = "repacked", 1
	safes := sequence(safe, plainContent(sequence()))
	key, err := pbkdf2.Key(sha256.New, password, []byte(salt), rounds, sha256.Size)
	if err != nil {
		return nil, err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(safes)

	hmacSHA256 := sequence(oid(1, 2, 840, 113549, 2, 9))
	derivation := sequence(oid(1, 2, 840, 113549, 1, 5, 12), sequence(octets([]byte(salt)), small(rounds), small(sha256.Size), hmacSHA256))
	pbmac1 := sequence(oid(1, 2, 840, 113549, 1, 5, 14), sequence(derivation, hmacSHA256))
	store := sequence(small(3), plainContent(safes), sequence(sequence(pbmac1, octets(mac.Sum(nil))), octets([]byte(salt))))
	return pkcs12.ToPEM(store, password) //nolint:staticcheck // It mislabels keys, and parseKey ignores labels.
}

func plainContent(content []byte) []byte {
	return sequence(oid(1, 2, 840, 113549, 1, 7, 1), explicit(octets(content)))
}

func sequence(parts ...[]byte) []byte { return element(tag.SEQUENCE, parts...) }
func explicit(part []byte) []byte     { return element(tag.Tag(0).ContextSpecific().Constructed(), part) }
func octets(content []byte) []byte    { return element(tag.OCTET_STRING, content) }
func small(n byte) []byte             { return element(tag.INTEGER, []byte{n}) }

func oid(arcs ...int) []byte {
	var b cryptobyte.Builder
	b.AddASN1ObjectIdentifier(arcs)
	return b.BytesOrPanic()
}

func element(kind tag.Tag, parts ...[]byte) []byte {
	var b cryptobyte.Builder
	b.AddASN1(kind, func(b *cryptobyte.Builder) {
		for _, part := range parts {
			b.AddBytes(part)
		}
	})
	return b.BytesOrPanic()
}
