package certs

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf16"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/crypto/cryptobyte"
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

// openJKS reads a store. The store's password only goes into a checksum at the end, which Java skips if it is given no
// password. The library always checks it. So openJKS checks the password itself, and hands the library a copy with the
// checksum for an empty password.
func openJKS(data []byte, password string) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	if !isWholeJKS(data) {
		return store, damaged(errors.New("its entries do not add up to its size"))
	}
	body, sum := data[:len(data)-sha1.Size], data[len(data)-sha1.Size:]
	if password != "" && !bytes.Equal(sum, jksChecksum(body, password)) {
		return store, errors.New("does not open with its password: check the store's password")
	}
	if err := store.Load(bytes.NewReader(slices.Concat(body, jksChecksum(body, ""))), nil); err != nil {
		return store, damaged(err)
	}
	return store, nil
}

// isWholeJKS checks the counts and lengths in a store. The library allocates whatever they say, and recover cannot
// catch running out of memory.
func isWholeJKS(data []byte) bool {
	const version, keyTag, dateBytes = 2, 1, 8
	in := cryptobyte.String(data)
	ok := in.Skip(len(jksMagic))
	number := func() (n uint32) {
		ok = ok && in.ReadUint32(&n)
		return n
	}
	skip := func(n uint32) { ok = ok && in.Skip(int(n)) }
	skipText := func() { ok = ok && in.ReadUint16LengthPrefixed(new(cryptobyte.String)) }

	if number() != version {
		return false
	}
	for entries := number(); ok && entries > 0; entries-- {
		tag, certificates := number(), uint32(1)
		skipText() // the alias
		skip(dateBytes)
		if tag == keyTag {
			skip(number())
			certificates = number()
		}
		for ; ok && certificates > 0; certificates-- {
			skipText() // its type
			skip(number())
		}
	}
	return ok && len(in) == sha1.Size
}

func jksChecksum(body []byte, password string) []byte {
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password)) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	sum := sha1.Sum(slices.Concat(wide, []byte("Mighty Aphrodite"), body)) // the format's fixed salt
	return sum[:]
}
