package sasl

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/security/jaas"
	"github.com/kserve-broker/kserve/security/kerberos"
)

// checker checks one listener's settings, and words its errors with the draft's knowledge of their origins.
type checker struct {
	draft *config.Draft
	Listener
}

// CheckListener checks the settings of a listener that has SASL, while a node's settings are loaded.
// It also reads the listener's section of the JAAS file into them.
func CheckListener(draft *config.Draft, listener string) error {
	if !draft.Security.Protocols[listener].SASL {
		return nil
	}
	c := checker{draft, ListenerOf(&draft.Node, listener)}
	serves := c.node.Serves(c.name)
	if err := c.adoptJAASFile(); err != nil {
		return err
	}
	inUse := config.Mechanisms()
	if c.value("", config.EnabledMechanisms).Given {
		inUse = c.mechanisms()
	}
	if chosen := c.loginMechanism(); !serves && chosen.Given && slices.Contains(config.Mechanisms(), strings.ToUpper(chosen.Text)) {
		inUse = []string{strings.ToUpper(chosen.Text)}
	}
	for _, mechanism := range inUse {
		if err := cmp.Or(c.checkJAAS(mechanism), c.checkClasses(mechanism)); err != nil {
			return err
		}
	}
	if err := c.checkKerberos(); err != nil || !serves {
		return err
	}
	if err := c.checkMechanisms(); err != nil {
		return err
	}
	s := c.Settings()
	if users, enabled := s.Users[config.Plain]; enabled && len(users) == 0 {
		c.draft.Warnf(`nobody can log in with PLAIN on listener %s: `+
			`add --user NAME:PASSWORD, or user_NAME="PASSWORD" to its %s`, c.name, config.JAASConfig)
	}
	if slices.Contains(s.Mechanisms, config.OAuthBearer) {
		return c.checkTokens()
	}
	return nil
}

// adoptJAASFile makes the listener's section of the JAAS file its sasl.jaas.config, unless it has one.
func (c checker) adoptJAASFile() error {
	path := c.node.ListenerValue("", "", config.JAASFile).Text
	if path == "" || c.value("", config.JAASConfig).Given {
		return nil
	}
	content, err := textfile.Read(strings.TrimPrefix(path, "file:"), jaas.MaxFileBytes)
	if err != nil {
		return c.draft.Errorf(config.JAASFile, "cannot be read: %w", err)
	}
	sections, err := jaas.ParseFile(content)
	if err != nil {
		return c.draft.Errorf(config.JAASFile, "is not a JAAS file: %w", err)
	}
	if section := cmp.Or(sections[source.Dotted(c.name+".KafkaServer")], sections[source.Dotted("KafkaServer")]); section != "" {
		origin := cmp.Or(c.draft.Written(config.JAASFile), path)
		c.draft.SetForListener(c.name, source.Value{Name: config.JAASConfig, Text: section, Origin: origin})
	}
	return nil
}

func (c checker) checkJAAS(mechanism string) error {
	v := c.value(mechanism, config.JAASConfig)
	entries, err := jaas.Parse(v.Text)
	if err != nil {
		return c.draft.Errorf(v.Name, "is not a JAAS entry: %w", err)
	}
	for _, e := range entries {
		if servesMechanism(e, config.GSSAPI) && mechanism != config.GSSAPI {
			continue // Such an entry may stand beside the others without being used.
		}
		known := slices.ContainsFunc(config.Mechanisms(), func(m string) bool { return servesMechanism(e, m) })
		if !known {
			module := "a login module"
			if strings.HasSuffix(e.Module, "Module") { // any other word may be a stray password
				module = source.Quote(e.Module)
			}
			return c.draft.Errorf(v.Name, "names %s, which kserve cannot run: for %s, use %s", module, mechanism, loginModule(mechanism))
		}
		// Only an entry of the JAAS file can still have a placeholder that a user wrote.
		if known && c.draft.Written(v.Name) == "" && slices.ContainsFunc(slices.Collect(maps.Values(e.Options)), source.HasPlaceholder) {
			return c.draft.Errorf(v.Name, "has a ${...}, which is not filled in within a JAAS file: "+
				"give the entry as %s, and use a config provider", config.JAASConfig)
		}
		if known && c.hasReference(v.Name, e.Options) {
			return c.draft.Errorf(v.Name, "has a password that %w", source.ErrReference)
		}
	}
	own := v.Name != c.value("", config.JAASConfig).Name
	if _, found := c.jaasOptions(mechanism); own && !found {
		return c.draft.Errorf(v.Name, "must name the login module %s", loginModule(mechanism))
	}
	return nil
}

// checkClasses refuses a custom Java class for logins. If kserve ignored the class, logins could succeed that the user
// means to refuse.
func (c checker) checkClasses(mechanism string) error {
	settings := []string{config.ServerHandler, config.ClientHandler, config.LoginHandler, config.LoginClass, config.TokenValidator}
	for _, name := range settings {
		if v := c.value(mechanism, name); v.Text != "" && !strings.HasPrefix(v.Text, config.KafkaSecurityPackage) {
			return c.draft.Errorf(v.Name, "names a Java class, which kserve cannot run: "+
				"remove it, and give users with --user or signing keys with %s", config.JWKSURL)
		}
	}
	return nil
}

const addKeytab = "give it a JAAS entry for Krb5LoginModule, with the options keyTab and principal"

// checkKerberos checks the rules, the keytab and krb5.conf, if the listener offers GSSAPI or this node logs in with it.
func (c checker) checkKerberos() error {
	login, _ := c.Login()
	offers := c.node.Serves(c.name) && slices.Contains(c.mechanisms(), config.GSSAPI)
	if !offers && (login.Mechanism != config.GSSAPI || !c.node.LogsInOn(c.name)) {
		return nil
	}
	settings := c.kerberos()
	if _, err := kerberos.ParseRules(settings.Rules); err != nil {
		return c.draft.Errorf(c.value(config.GSSAPI, config.KerberosRules).Name, "%w", err)
	}
	if _, err := kerberos.Open(settings, slog.Default()); err != nil {
		return c.draft.Errorf(c.value(config.GSSAPI, config.JAASConfig).Name, "cannot be used for GSSAPI: %w", err)
	}
	return nil
}

func (c checker) checkMechanisms() error {
	offered := strings.Join(config.Mechanisms(), ", ")
	listed, enabled := c.value("", config.EnabledMechanisms), c.mechanisms()
	if !listed.Given && len(enabled) == 0 {
		return c.draft.Errorf(listed.Name, "leaves listener %s without a mechanism: "+
			"add --user NAME:PASSWORD, or list some of %s", c.name, offered)
	}
	if !listed.Given {
		return nil
	}
	for _, item := range listed.Items {
		switch m := strings.ToUpper(item); {
		case m == config.GSSAPI && len(enabled) == 0:
			return c.draft.Errorf(listed.Name, "lists GSSAPI, but listener %s has no keytab: %s", c.name, addKeytab)
		case m == config.GSSAPI && !c.hasKerberos():
			c.draft.Warnf("%s lists GSSAPI, which listener %s leaves out, as it has no keytab: %s",
				c.draft.Cite(listed.Name), c.name, addKeytab)
		case m != "" && !slices.Contains(config.Mechanisms(), m):
			return c.draft.Errorf(listed.Name, "lists %s, which kserve does not offer: choose from %s", source.Quote(item), offered)
		}
	}
	if len(enabled) == 0 {
		return c.draft.Errorf(listed.Name, "leaves listener %s without a mechanism: list some of %s", c.name, offered)
	}
	return nil
}

// hasReference reports whether a password in the JAAS entry of a setting is a reference that no provider gave.
func (c checker) hasReference(setting string, options map[string]string) bool {
	written := c.draft.Written(setting)
	for option, value := range options {
		isPassword := option == "password" || strings.HasPrefix(option, "user_")
		if isPassword && source.IsReference(value) && (written == "" || strings.Contains(written, value)) {
			return true
		}
	}
	return false
}
