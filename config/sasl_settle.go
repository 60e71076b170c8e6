package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/config/source"
)

// maxJAASFileBytes has room for some 20,000 users.
const maxJAASFileBytes = 1 << 20

// settleSASL checks the settings of a listener that has SASL. With serves false the node only dials
// such a listener, as a plain broker does the quorum's.
func (d *draft) settleSASL(listener string, serves bool) error {
	if err := d.adoptJAASFile(listener); err != nil {
		return err
	}
	inUse := allMechanisms
	if d.saslScope(listener, "").get(enabledMechanisms).given {
		inUse = d.mechanisms(listener)
	}
	if chosen := strings.ToUpper(d.loginMechanism(listener).text); !serves && slices.Contains(allMechanisms, chosen) {
		inUse = []string{chosen}
	}
	for _, mechanism := range inUse {
		if err := cmp.Or(d.checkJAAS(listener, mechanism), d.checkClasses(listener, mechanism)); err != nil {
			return err
		}
	}
	if !serves {
		return nil
	}
	if err := cmp.Or(d.refuseSecurityClasses(listener), d.checkUsers(), d.checkMechanisms(listener)); err != nil {
		return err
	}
	s := d.SASL(listener)
	if users, enabled := s.Users[Plain]; enabled && len(users) == 0 {
		d.warnf(`nobody can log in with PLAIN on listener %s: add --user NAME:PASSWORD, or user_NAME="PASSWORD" to its %s`, listener, jaasConfig)
	}
	if slices.Contains(s.Mechanisms, OAuthBearer) {
		return d.settleTokens(listener)
	}
	return nil
}

// adoptJAASFile makes the listener's section of the JAAS file its sasl.jaas.config, unless it has one.
func (d *draft) adoptJAASFile(listener string) error {
	path := d.static[jaasFile]
	if path == "" || d.saslScope(listener, "").get(jaasConfig).given {
		return nil
	}
	content, err := textfile.Read(strings.TrimPrefix(path, "file:"), maxJAASFileBytes)
	if err != nil {
		return d.errorf(jaasFile, "cannot be read: %w", err)
	}
	sections, err := parseJAASFile(content)
	if err != nil {
		return d.errorf(jaasFile, "is not a JAAS file: %w", err)
	}
	if section := cmp.Or(sections[source.Dotted(listener+".KafkaServer")], sections[source.Dotted("KafkaServer")]); section != "" {
		name := listenerPrefix + strings.ToLower(listener) + "." + jaasConfig
		d.static[name], d.given[name] = section, source.Value{Name: name, Text: section, Origin: cmp.Or(d.written[jaasFile], path)}
	}
	return nil
}

func (d *draft) checkJAAS(listener, mechanism string) error {
	v := d.saslScope(listener, mechanism).get(jaasConfig)
	entries, err := parseJAAS(v.text)
	if err != nil {
		return d.errorf(v.name, "is not a JAAS entry: %w", err)
	}
	for _, e := range entries {
		known := slices.ContainsFunc(allMechanisms, func(m string) bool { return e.module == loginModule(m) })
		// Kerberos can stand beside the others, and checkMechanisms speaks of it.
		if !known && !strings.HasSuffix(e.module, ".Krb5LoginModule") {
			module := "a login module"
			if strings.HasSuffix(e.module, "Module") { // and so is not a stray password
				module = source.Quote(e.module)
			}
			return d.errorf(v.name, "names %s, which kserve cannot run: for %s, use %s", module, mechanism, loginModule(mechanism))
		}
		// Only an entry of the JAAS file can still have a placeholder that a user wrote.
		if _, filled := d.written[v.name]; known && !filled && slices.ContainsFunc(slices.Collect(maps.Values(e.options)), source.HasPlaceholder) {
			return d.errorf(v.name, "has a ${...}, which is not filled in within a JAAS file: give the entry as %s, and use a config provider", jaasConfig)
		}
		if known && d.hasReference(v.name, e.options) {
			return d.errorf(v.name, "has a password that %w", source.ErrReference)
		}
	}
	own := v.name != d.saslScope(listener, "").get(jaasConfig).name
	if _, found := d.jaas(listener, mechanism); own && !found {
		return d.errorf(v.name, "must name the login module %s", loginModule(mechanism))
	}
	return nil
}

// checkClasses refuses a plugin. Without it, other logins would succeed than the user intends.
func (d *draft) checkClasses(listener, mechanism string) error {
	for _, name := range []string{serverHandler, clientHandler, loginHandler, loginClass, tokenValidator} {
		if v := d.saslScope(listener, mechanism).get(name); v.text != "" && !strings.HasPrefix(v.text, kafkaSecurity) {
			return d.errorf(v.name, "names a Java class, which kserve cannot run: remove it, and give users with --user or signing keys with %s", jwksURL)
		}
	}
	return nil
}

func (d *draft) checkUsers() error {
	for _, setting := range slices.Sorted(maps.Keys(d.static)) {
		if name, isUser := strings.CutPrefix(setting, UserPrefix); isUser && (name == "" || d.static[setting] == "") {
			return d.errorf(setting, "needs both a name and a password, as in %salice=PASSWORD", UserPrefix)
		}
	}
	return nil
}

func (d *draft) checkMechanisms(listener string) error {
	offered := strings.Join(allMechanisms, ", ")
	listed, enabled := d.saslScope(listener, "").get(enabledMechanisms), d.mechanisms(listener)
	if !listed.given {
		if len(enabled) == 0 {
			return d.errorf(listed.name, "leaves listener %s without a mechanism, as kserve has no Kerberos: "+
				"add --user NAME:PASSWORD, or list some of %s", listener, offered)
		}
		return nil
	}
	for _, item := range listed.items {
		switch m := strings.ToUpper(item); {
		case m == gssapi && len(enabled) > 0:
			d.warnf("%s lists GSSAPI, which listener %s leaves out: kserve has no Kerberos", d.cite(listed.name), listener)
		case m != "" && !slices.Contains(allMechanisms, m):
			return d.errorf(listed.name, "lists %s, which kserve does not offer: choose from %s", source.Quote(item), offered)
		}
	}
	if len(enabled) == 0 {
		return d.errorf(listed.name, "leaves listener %s without a mechanism: list some of %s", listener, offered)
	}
	return nil
}
