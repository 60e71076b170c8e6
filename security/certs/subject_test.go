package certs

import (
	"crypto/x509"
	"encoding/asn1"
	"testing"

	tag "golang.org/x/crypto/cryptobyte/asn1"

	"github.com/kserve-broker/kserve/base/must"
)

// The spellings are those of Java 17, except that it garbles T61 and BMP strings.
func TestSubjectsAreSpelledAsInJava(t *testing.T) {
	const utf8, printable, ia5 = tag.UTF8String, tag.PrintableString, tag.IA5String
	cn, ou, country := oid(2, 5, 4, 3), oid(2, 5, 4, 11), oid(2, 5, 4, 6)
	pair := func(kind []byte, encoding tag.Tag, value string) []byte {
		return sequence(kind, element(encoding, []byte(value)))
	}
	part := func(pairs ...[]byte) []byte { return element(tag.SET, pairs...) }
	for want, parts := range map[string][][]byte{
		``:                          nil,
		`C=DE,OU=b,CN=a`:            {part(pair(cn, utf8, "a")), part(pair(ou, utf8, "b")), part(pair(country, printable, "DE"))},
		`CN=a+OU=b`:                 {part(pair(cn, utf8, "a"), pair(ou, utf8, "b"))},
		`CN=a\,OU\=b\+\<\>\#\;\"\\`: {part(pair(cn, utf8, `a,OU=b+<>#;"\`))},
		`CN=\ \ a b\00\ `:           {part(pair(cn, utf8, "  a b\x00 "))},
		`CN=Zoë 李`:                  {part(pair(cn, utf8, "Zoë 李"))},
		`CN=Zoë`:                    {part(pair(cn, tag.T61String, "Zo\xeb"))},
		`CN=李`:                      {part(pair(cn, asn1.TagBMPString, "\x67\x4e"))},
		`CN=#120131`:                {part(pair(cn, asn1.TagNumericString, "1"))},
		`UID=u,DC=org`:              {part(pair(oid(0, 9, 2342, 19200300, 100, 1, 25), ia5, "org")), part(pair(oid(0, 9, 2342, 19200300, 100, 1, 1), utf8, "u"))},
		`2.5.4.5=#130137,1.2.840.113549.1.9.1=#1603614062`: {part(pair(oid(1, 2, 840, 113549, 1, 9, 1), ia5, "a@b")), part(pair(oid(2, 5, 4, 5), printable, "7"))},
	} {
		if got := subjectOf(&x509.Certificate{RawSubject: sequence(parts...)}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestACertificateNeverMapsToNobody(t *testing.T) {
	alice := newLeaf(nil, "alice").Leaf
	for rules, want := range map[string]string{"RULE:CN=(.*)/$1/U": "ALICE", "RULE:CN=bob/bob/": "", "RULE:.*//,DEFAULT": ""} {
		if got, err := userOf(alice, must.Value(parsePrincipalRules(rules))); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", rules, got, err, want)
		}
	}
}
