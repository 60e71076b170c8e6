package certs

import (
	"strings"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
)

// CheckListener checks the cipher suites and principal rules of a listener that has TLS, while a node's settings are loaded.
func CheckListener(d *config.Draft, listener string) error {
	if !d.Security.Protocols[listener].TLS {
		return nil
	}
	givenAs := func(setting string) string { return d.ListenerValue(listener, "", setting).Name }
	settings := d.TLS(listener, config.Dynamic{})
	chosen, err := chooseCiphers(settings)
	if err != nil {
		return d.Errorf(givenAs(config.CipherSuites), "with %s %w", d.Cite(givenAs(config.EnabledProtocols)), err)
	}
	for _, caveat := range chosen.caveats {
		name := givenAs(caveat.setting)
		d.Warnf("%s: %s", d.Cite(name), d.Conceal(name, caveat.text))
	}
	if _, err := parsePrincipalRules(settings.PrincipalRules); err != nil && d.Serves(listener) {
		return d.Errorf(givenAs(config.PrincipalMappingRules), "%w", err)
	}
	return nil
}

// CheckCipherSuites refuses a value of ssl.cipher.suites, a listener's or the plain one, that leaves nothing to offer.
// It accepts every other setting. The error lacks a subject.
func CheckCipherSuites(name, value string) error {
	forListener := strings.HasPrefix(name, "listener.name.") && strings.HasSuffix(source.Dotted(name), "."+config.CipherSuites)
	if name != config.CipherSuites && !forListener {
		return nil
	}
	_, err := chooseCiphers(config.TLS{CipherSuites: strings.TrimSpace(value)})
	return err
}
