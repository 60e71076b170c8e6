package certs

import (
	"crypto/x509"
	"fmt"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kserve-broker/kserve/base/must"
)

// This package tells some errors of its libraries apart by their text. These tests fail if an upgrade rewords one.

// storeOf returns a PKCS12 store without a password, in which each key is a bag of the given kind.
func storeOf(kind int, keys ...[]byte) []byte {
	var bags [][]byte
	for _, key := range keys {
		bags = append(bags, sequence(oid(1, 2, 840, 113549, 1, 12, 10, 1, kind), explicit(key)))
	}
	return sequence(small(3), plainContent(sequence(plainContent(sequence(bags...)))))
}

func TestTheTextsOfThePKCS12Library(t *testing.T) {
	const keyBag, shroudedKeyBag = 1, 2
	ca := newCA()
	key := must.Value(x509.MarshalPKCS8PrivateKey(ca.PrivateKey))

	_, _, err := pkcs12Format{}.key(storeOf(keyBag, key, key), "", "")
	wantError(t, "two keys", err, "holds several keys")

	_, _, err = pkcs12Format{}.key(must.Value(pkcs12.Passwordless.EncodeTrustStore([]*x509.Certificate{ca.Leaf}, "")), "", "")
	wantError(t, "only a certificate", err, "holds no private key")

	// Once in 256 times, a wrong password happens to give valid padding, and so another error.
	const ownPassword = "a password of its own"
	for try := 0; try < 5 && !strings.Contains(fmt.Sprint(err), ownPassword); try++ {
		_, _, err = pkcs12Format{}.key(storeOf(shroudedKeyBag, must.Value(pkcs8.MarshalPrivateKey(ca.PrivateKey, []byte(keySecret), nil))), "", "")
	}
	wantError(t, "a key with another password", err, ownPassword)

	_, err = openOldKey(sequence(sequence(oid(1, 2, 3), sequence()), octets(key)), keySecret)
	wantError(t, "an unknown encryption", err, "an encryption that kserve cannot read")
}

func TestTheTextOfThePKCS8Library(t *testing.T) {
	_, _, err := pkcs8.ParsePrivateKey(must.Value(pkcs8.MarshalPrivateKey(newCA().PrivateKey, []byte(keySecret), nil)), []byte("wrong"))
	wantError(t, "a wrong password", err, pkcs8WrongPassword)
}
