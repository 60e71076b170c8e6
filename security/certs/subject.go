package certs

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// userOf returns the user name that the rules give a certificate. An empty name is an error, because it would be taken
// for a client without a certificate.
func userOf(c *x509.Certificate, rules principalRules) (string, error) {
	subject := subjectOf(c)
	name, _ := rules.apply(subject)
	if name == "" {
		return "", fmt.Errorf("ssl.principal.mapping.rules gives no name to the certificate of %.200q: add a rule that does", subject)
	}
	return name, nil
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET is one part of a name. The suffix tells encoding/asn1 that it is a set.
type attributeSET []attribute

// subjectOf spells a subject as Java's X500Principal.getName does, since ACLs hold that spelling.
// pkix.Name differs in order, in keywords and in escapes.
func subjectOf(c *x509.Certificate) string {
	var name []attributeSET
	if _, err := asn1.Unmarshal(c.RawSubject, &name); err != nil {
		return "#" + hex.EncodeToString(c.RawSubject)
	}
	var parts []string
	for _, set := range slices.Backward(name) {
		var attributes []string
		for _, a := range set {
			attributes = append(attributes, a.String())
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}

func (a attribute) String() string {
	keyword, known := keywordOf(a.Type.String())
	if text, isText := textOf(a.Value); known && isText {
		return keyword + "=" + escape(text)
	}
	return keyword + "=#" + hex.EncodeToString(a.Value.FullBytes)
}

// keywordOf knows the keywords of RFC 2253. Any other type goes by its number.
func keywordOf(oid string) (keyword string, known bool) {
	keyword, known = map[string]string{
		"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
		"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	}[oid]
	if !known {
		return oid, false
	}
	return keyword, true
}

func textOf(v asn1.RawValue) (text string, ok bool) {
	if v.Tag == asn1.TagNumericString { // which Java does not count as text
		return "", false
	}
	_, err := asn1.Unmarshal(v.FullBytes, &text)
	return text, err == nil
}

func escape(text string) string {
	const blank = " \r" // escaped only at either end
	start, end := len(text)-len(strings.TrimLeft(text, blank)), len(strings.TrimRight(text, blank))
	var b strings.Builder
	for i, r := range text {
		switch {
		case r == 0:
			b.WriteString(`\00`)
		case i < start || i >= end || strings.ContainsRune(`,=+<>#;"\`, r):
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
