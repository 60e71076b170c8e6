package certs

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"unicode/utf16"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

const jksMagic = "\xfe\xed\xfe\xed"

type jksFormat struct{}

// key takes the first key by alias.
func (jksFormat) key(data []byte, storePassword, keyPassword string) (crypto.PrivateKey, []*x509.Certificate, error) {
	if storePassword == "" {
		return nil, nil, errors.New("is a JKS key store, which has a password: set ssl.keystore.password")
	}
	store, err := openJKS(data, storePassword)
	if err != nil {
		return nil, nil, err
	}
	aliases := store.Aliases()
	first := slices.IndexFunc(aliases, store.IsPrivateKeyEntry)
	if first < 0 {
		return nil, nil, errNoKey
	}
	var latin1 []byte // the library takes each byte for a character
	for _, r := range keyPassword {
		latin1 = append(latin1, byte(r))
	}
	entry, err := store.GetPrivateKeyEntry(aliases[first], latin1)
	if err != nil {
		return nil, nil, errKeyPwd
	}
	key, err := parseKey(entry.PrivateKey)
	if err != nil {
		return nil, nil, err
	}
	var encoded [][]byte
	for _, c := range entry.CertificateChain {
		encoded = append(encoded, c.Content)
	}
	certificates, err := parseCertificates(encoded)
	return key, certificates, err
}

// trusted counts a key's own certificate but not its issuers, as Java does.
func (jksFormat) trusted(data []byte, password string) ([]*x509.Certificate, error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	var encoded [][]byte
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			encoded = append(encoded, entry.Certificate.Content)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			encoded = append(encoded, chain[0].Content)
		}
	}
	return parseCertificates(encoded)
}

// openJKS reads a store. Its password only goes into a checksum at the end, which Java skips when
// given none. The library insists on it, and looks only after it has believed every length, so the
// checksum is checked here and the library gets one for no password.
func openJKS(data []byte, password string) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	if len(data) < sha1.Size {
		return store, damaged(io.ErrUnexpectedEOF)
	}
	body, sum := data[:len(data)-sha1.Size], data[len(data)-sha1.Size:]
	if password != "" && !bytes.Equal(sum, jksChecksum(body, password)) {
		return store, errors.New("does not open with its password, or is damaged: check the store's password")
	}
	if err := store.Load(bytes.NewReader(slices.Concat(body, jksChecksum(body, ""))), nil); err != nil {
		return store, damaged(err)
	}
	return store, nil
}

func jksChecksum(body []byte, password string) []byte {
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password)) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	sum := sha1.Sum(slices.Concat(wide, []byte("Mighty Aphrodite"), body)) // the format's fixed salt
	return sum[:]
}
