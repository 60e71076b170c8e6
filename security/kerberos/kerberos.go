// Package kerberos is the SASL mechanism GSSAPI (RFC 4752) over Kerberos 5 (RFC 4120 and 4121), for both ends of a
// login. Each end has its keys in a keytab. Only the dialling end talks to a KDC.
//
// The library gokrb5 encodes the messages and encrypts them. Its client and its service are not used: they start
// goroutines, keep global state and dial past the network seam, and the service cannot prove itself to a client.
//
// It is part of the broker's insides and may change in any release.
package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Settings say who one end of a login is.
type Settings struct {
	// Principal is NAME[/HOST][@REALM], and Keytab the path of a file with its keys.
	Principal, Keytab string
	// ConfigFile is the path of krb5.conf. If it is empty, the system's file is read, provided that there is one.
	ConfigFile string
	// ServiceName is the first part of the brokers' principals. If it is empty, it is the first part of Principal.
	ServiceName string
	// Rules are the items of sasl.kerberos.principal.to.local.rules.
	Rules []string
}

// SettingsOf returns the settings in the options of a JAAS entry for Java's Krb5LoginModule.
func SettingsOf(options map[string]string) Settings {
	return Settings{
		Principal: options["principal"], Keytab: strings.TrimPrefix(options["keyTab"], "file:"), ServiceName: options["serviceName"],
	}
}

// Identity is a principal with its keys. It is safe for concurrent use.
type Identity struct {
	principal   principal
	serviceName string
	keytab      *keytabFile
	config      realmConfig
	rules       Rules
	// firstKDC is the index of the KDC to ask first.
	firstKDC atomic.Int32
}

// Open reads the files that the settings name. It does not call the KDC.
func Open(s Settings, logger *slog.Logger) (*Identity, error) {
	if s.Principal == "" || s.Keytab == "" {
		return nil, errors.New(`kserve takes Kerberos keys only from a keytab: give the options keyTab="PATH" and principal="NAME"`)
	}
	config, err := readRealmConfig(s.ConfigFile)
	if err != nil {
		return nil, err
	}
	own, err := parsePrincipal(s.Principal, config.defaultRealm)
	if err != nil {
		return nil, err
	}
	config.defaultRealm = cmp.Or(config.defaultRealm, own.realm)
	rules, err := ParseRules(s.Rules)
	if err != nil {
		return nil, err
	}
	keytab, err := openKeytab(s.Keytab, own, logger)
	if err != nil {
		return nil, err
	}
	return &Identity{principal: own, serviceName: cmp.Or(s.ServiceName, own.parts[0]), keytab: keytab, config: config, rules: rules}, nil
}

// User returns the user that the rules make of the identity's own principal, or "" if they make none.
func (id *Identity) User() string {
	user, _ := id.rules.userOf(id.principal, id.config.defaultRealm)
	return user
}

// principal is a name in a realm, such as kafka/node1.example.com@EXAMPLE.COM.
type principal struct {
	parts []string
	realm string
}

func parsePrincipal(text, defaultRealm string) (principal, error) {
	name, realm, _ := strings.Cut(text, "@")
	p := principal{strings.Split(name, "/"), cmp.Or(realm, defaultRealm)}
	if p.realm == "" {
		return principal{}, fmt.Errorf("the principal %q has no realm, and krb5.conf no default_realm: write it as NAME@REALM", text)
	}
	return p, nil
}

func (p principal) String() string { return strings.Join(p.parts, "/") + "@" + p.realm }

// is reports whether a message's name and realm are the principal's.
func (p principal) is(name types.PrincipalName, realm string) bool {
	return realm == p.realm && name.Equal(p.name())
}

func (p principal) name() types.PrincipalName {
	return types.PrincipalName{NameType: nametype.KRB_NT_PRINCIPAL, NameString: p.parts}
}
