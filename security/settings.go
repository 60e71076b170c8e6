package security

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/security/certs"
	"github.com/kserve-broker/kserve/security/sasl"
)

// Load is [config.Load] for a node that is to run. It also checks the settings whose meaning this package
// knows: JAAS entries, tokens, cipher suites, principal rules, and how the nodes know each other.
func Load(values []source.Value) (node *config.Node, warnings []string, err error) {
	return config.Load(values, checkSettings)
}

func checkSettings(d *config.Draft) error {
	for _, name := range slices.Sorted(maps.Keys(d.Given)) {
		if err := certs.CheckCipherSuites(name, d.Given[name].Text); err != nil {
			return d.Errorf(name, "%w", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Security.Protocols)) {
		p := d.Security.Protocols[name]
		if err := cmp.Or(certs.CheckListener(d, name), sasl.CheckListener(d, name)); err != nil {
			return err
		}
		p.Authenticates = p.SASL && !sasl.ListenerOf(&d.Node, name).AdmitsAnyone() || d.RequiresCertificate(name)
		d.Security.Protocols[name] = p
	}
	d.Security.Checked = true
	return resolvePeerTrust(d)
}
