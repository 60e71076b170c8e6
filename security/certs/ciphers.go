package certs

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
)

const (
	tls12, tls13 = "TLSv1.2", "TLSv1.3"
	// tls13Suites come all together or not at all: crypto/tls offers no choice among them.
	tls13Suites = "TLS_AES_128_GCM_SHA256,TLS_AES_256_GCM_SHA384,TLS_CHACHA20_POLY1305_SHA256"
)

// ciphers is what a listener may negotiate. It is never more than the settings allow.
type ciphers struct {
	MinVersion, MaxVersion uint16
	// Suites is for TLS 1.2. Nil stands for Go's defaults.
	Suites []uint16

	caveats []caveat
}

// caveat says where a listener offers less than a setting lists.
type caveat struct{ setting, text string }

// chooseCiphers narrows the enabled protocols and cipher suites to those that kserve can offer.
func chooseCiphers(t config.TLS) (ciphers, error) {
	var c ciphers
	protocols := source.SplitList(t.Protocols)
	has12 := len(protocols) == 0 || slices.Contains(protocols, tls12)
	has13 := len(protocols) == 0 || slices.Contains(protocols, tls13)
	if slices.ContainsFunc(protocols, func(name string) bool { return name != tls12 && name != tls13 }) {
		c.caveats = append(c.caveats, caveat{config.EnabledProtocols, "versions before " + tls12 + " are not offered"})
	}

	if t.CipherSuites != "" {
		all13 := source.SplitList(tls13Suites)
		var lacking, listed13 []string
		for _, name := range source.SplitList(t.CipherSuites) {
			if id, ok := tls12Suite(name); ok {
				c.Suites = append(c.Suites, id)
			} else if !slices.Contains(all13, name) {
				lacking = append(lacking, name)
			} else if !slices.Contains(listed13, name) {
				listed13 = append(listed13, name)
			}
		}
		if len(lacking) > 0 {
			c.caveats = append(c.caveats, caveat{config.CipherSuites, "kserve does not have " + source.Quote(strings.Join(lacking, ","))})
		}
		if has13 && len(listed13) > 0 && len(listed13) < len(all13) {
			c.caveats = append(c.caveats, caveat{config.CipherSuites, tls13 + " is off: to offer it, list all of " + tls13Suites})
		}
		has12, has13 = has12 && len(c.Suites) > 0, has13 && len(listed13) == len(all13)
	}

	c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS13
	switch {
	case !has12 && !has13:
		return ciphers{}, fmt.Errorf("leaves no cipher suite that kserve can offer: for %s list all of %s, "+
			"or for %s one such as TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", tls13, tls13Suites, tls12)
	case !has12:
		c.MinVersion = tls.VersionTLS13
	case !has13:
		c.MaxVersion = tls.VersionTLS12
	}
	return c, nil
}

// tls12Suite finds a suite by name. Go's dated ones are there for who asks, but not the broken ones.
func tls12Suite(name string) (id uint16, ok bool) {
	if strings.Contains(name, "_RC4_") || strings.Contains(name, "_3DES_") {
		return 0, false
	}
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		if suite.Name == name && slices.Contains(suite.SupportedVersions, tls.VersionTLS12) {
			return suite.ID, true
		}
	}
	return 0, false
}
