package certs

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/config"
)

// Stores from keytool and openssl are tested in compat_test.

const storeSecret, keySecret = "store-secret", "key-secret"

// jksOf holds the CA as an entry and, unless own is nil, a key with its chain.
func jksOf(t *testing.T, own, issuer, ca *tls.Certificate) string {
	entry := func(pair *tls.Certificate) keystore.Certificate {
		return keystore.Certificate{Type: "X.509", Content: pair.Leaf.Raw}
	}
	store := keystore.New()
	must.NoError(t, store.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: entry(ca)}))
	if own != nil {
		must.NoError(t, store.SetPrivateKeyEntry("own", keystore.PrivateKeyEntry{PrivateKey: must.Value(x509.MarshalPKCS8PrivateKey(own.PrivateKey)),
			CertificateChain: []keystore.Certificate{entry(own), entry(issuer)}}, []byte(keySecret)))
	}
	var out bytes.Buffer
	must.NoError(t, store.Store(&out, []byte(storeSecret)))
	return out.String()
}

func pkcs12Of(own *tls.Certificate, others ...*x509.Certificate) string {
	return string(must.Value(pkcs12.Modern2023.WithIterations(1).Encode(own.PrivateKey, own.Leaf, others, storeSecret)))
}

func TestKeyStores(t *testing.T) {
	rootTemplate := caTemplate(time.Now())
	rootTemplate.MaxPathLenZero = false
	root := new(must.Value(newPair(rootTemplate, nil)))
	issuer := new(must.Value(newPair(caTemplate(time.Now()), root)))
	own, other := newLeaf(issuer, "broker"), newCA()
	key, chain := must.Value(encodeKey(*own)), certPEM(own)+certPEM(issuer)
	locked := must.Value(pkcs8.MarshalPrivateKey(own.PrivateKey, []byte(keySecret), nil))
	encrypted := encodePEM("ENCRYPTED PRIVATE KEY", locked) + chain
	p12, jks := pkcs12Of(own, other.Leaf, issuer.Leaf), jksOf(t, own, issuer, other)
	lines := func(separator string) string { return strings.ReplaceAll(key+chain, "\n", separator) }

	for name, tc := range map[string]struct{ data, storePassword, keyPassword, problem string }{
		"PEM":                    {data: key + chain},
		"PEM in any order":       {data: certPEM(other) + certPEM(issuer) + "Bag Attributes\n" + certPEM(own) + key},
		"PEM with spaces":        {data: lines(" ")},
		"PEM without breaks":     {data: lines("")},
		`PEM with \n`:            {data: lines(`\n`)},
		"PEM with BOM and CRLF":  {data: "\ufeff" + lines("\r\n")},
		"PEM in UTF-16":          {data: must.Value(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(key + chain))},
		"SEC 1":                  {data: encodePEM("EC PRIVATE KEY", must.Value(x509.MarshalECPrivateKey(own.PrivateKey.(*ecdsa.PrivateKey)))) + chain},
		"a needless password":    {data: key + chain, keyPassword: keySecret},
		"encrypted":              {data: encrypted, keyPassword: keySecret},
		"encrypted, no password": {data: encrypted, problem: "set ssl.key.password"},
		"encrypted, wrong":       {data: encrypted, keyPassword: "wrong-secret", problem: "check ssl.key.password"},
		"old encryption":         {data: strings.Replace(key, "\n", "\nDEK-Info: AES-128-CBC,00\n", 1), problem: "openssl pkcs8"},
		"no key":                 {data: chain, problem: "no private key"},
		"no certificate":         {data: key, problem: "no certificate"},
		"another's key":          {data: must.Value(encodeKey(*other)) + chain, problem: "matches none"},
		"chain cut short":        {data: key + chain[:len(chain)-40], problem: "cut short"},
		"PKCS12":                 {data: p12, storePassword: storeSecret},
		"PKCS12, no password":    {data: p12, problem: "set the store's password"},
		"PKCS12, wrong":          {data: p12, storePassword: "wrong-secret", problem: "check the store's password"},
		"JKS":                    {data: jks, storePassword: storeSecret, keyPassword: keySecret},
		"JKS, no password":       {data: jks, problem: "set ssl.keystore.password"},
		"JKS, wrong":             {data: jks, storePassword: "wrong-secret", problem: "check the store's password"},
		"JKS, wrong for the key": {data: jks, storePassword: storeSecret, keyPassword: storeSecret, problem: "check ssl.key.password"},
		"JKS without a key":      {data: jksOf(t, nil, nil, root), storePassword: storeSecret, problem: "no private key"},
		"empty":                  {problem: "is empty"},
		"text":                   {data: "0 keys\n", problem: "is not PEM, PKCS12 or JKS"},
		"at the size limit":      {data: key + chain + strings.Repeat("\n", maxStoreBytes-len(key+chain))},
		"past the size limit":    {data: strings.Repeat("\n", maxStoreBytes+1), problem: "larger than the 4 MiB"},
	} {
		keys := config.TLSStore{Setting: "ssl.keystore.location", Path: writeFile(t, tc.data), Password: tc.storePassword}
		s, err := open(config.TLS{Keys: keys, KeyPassword: tc.keyPassword})
		wantError(t, name, err, tc.problem)
		if err != nil {
			if text := err.Error(); strings.Contains(text, "-secret") || !strings.Contains(text, `store" (ssl.keystore.location)`) {
				t.Errorf("%s: %q must name the file and the setting, and no password", name, text)
			}
			continue
		}
		if _, state, err := shake(s.Server(), clientOf(root, nil)); err != nil || len(state.PeerCertificates) != 2 {
			t.Errorf("%s: showed %d certificates, want its own and its issuer's; %v", name, len(state.PeerCertificates), err)
		}
	}
}

func TestStoresThatAreNoFiles(t *testing.T) {
	for problem, store := range map[string]config.TLSStore{
		"check the path":     {Path: filepath.Join(t.TempDir(), "missing")},
		"not a regular file": {Path: t.TempDir()},
		"both as text":       {Path: "store", PEM: "text"},
	} {
		_, err := open(config.TLS{Trust: store})
		wantError(t, store.Path, err, problem)
	}
}

func TestTrustStores(t *testing.T) {
	ca, issuer := newCA(), newCA()
	own := newLeaf(issuer, "broker")
	p12 := string(must.Value(pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{ca.Leaf}, storeSecret)))
	for name, tc := range map[string]struct {
		data, password, problem string
		besides                 []*x509.Certificate // the CA
	}{
		"PEM":                  {data: certPEM(issuer) + certPEM(ca), besides: []*x509.Certificate{issuer.Leaf}},
		"PEM, only a key":      {data: must.Value(encodeKey(*ca)), problem: "no certificate"},
		"DER":                  {data: string(ca.Leaf.Raw)},
		"PKCS12":               {data: p12, password: storeSecret},
		"PKCS12, no password":  {data: p12, problem: "set the store's password"},
		"PKCS12, wrong":        {data: p12, password: "wrong", problem: "check the store's password"},
		"PKCS12 that has none": {data: string(must.Value(pkcs12.Passwordless.EncodeTrustStore([]*x509.Certificate{ca.Leaf}, "")))},
		"PKCS12 with a key":    {data: pkcs12Of(own, issuer.Leaf, ca.Leaf), password: storeSecret, besides: []*x509.Certificate{own.Leaf}},
		"JKS":                  {data: jksOf(t, nil, nil, ca), password: storeSecret},
		"JKS, no password":     {data: jksOf(t, nil, nil, ca)},
		"JKS, wrong":           {data: jksOf(t, nil, nil, ca), password: "wrong", problem: "check the store's password"},
		"JKS with a key":       {data: jksOf(t, own, issuer, ca), besides: []*x509.Certificate{own.Leaf}},
	} {
		pool, err := contents{data: tc.data}.pool(tc.password)
		wantError(t, name, err, tc.problem)
		if err == nil && !pool.Equal(poolOf(append(tc.besides, ca.Leaf))) {
			t.Errorf("%s: trusts other certificates", name)
		}
	}
}

func TestAHalfWrittenStoreIsRefused(t *testing.T) {
	ca := newCA()
	own := newLeaf(ca, "broker")
	for name, data := range map[string]string{"PEM": strings.TrimRight(pairPEM(own), "-\n"), "PKCS12": pkcs12Of(own), "JKS": jksOf(t, own, ca, ca)} {
		for n := range len(data) {
			_, asKeys := contents{data: data[:n]}.keyPair(storeSecret, keySecret)
			_, asTrust := contents{data: data[:n]}.pool("")
			if asKeys == nil || asTrust == nil {
				t.Fatalf("%s cut to %d of %d bytes: %v and %v", name, n, len(data), asKeys, asTrust)
			}
		}
	}
}

func TestAJKSStoreIsNotTakenAtItsWord(t *testing.T) {
	ca := newCA()
	data := jksOf(t, newLeaf(ca, "broker"), ca, ca)
	chainLength := "\x00\x00\x00\x02\x00\x05X.509"
	_, err := contents{data: strings.Replace(data, chainLength, "\xff"+chainLength[1:], 1)}.pool("")
	wantError(t, "billions of certificates", err, "do not add up")
}

func TestALibrarysPanicIsAnError(t *testing.T) {
	scheme := sequence(oid(1, 2, 840, 113549, 1, 5, 13), sequence(
		sequence(oid(1, 2, 840, 113549, 1, 5, 12), sequence(octets([]byte("salt")), small(1))),
		sequence(oid(2, 16, 840, 1, 101, 3, 4, 1, 2), octets(slices.Repeat([]byte{1}, 16)))))
	_, err := contents{data: encodePEM("ENCRYPTED PRIVATE KEY", sequence(scheme, octets([]byte("odd"))))}.keyPair("", keySecret)
	wantError(t, "less than a block", err, "not full blocks")
}
