package config

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Tokens says which OAUTHBEARER tokens a listener takes.
type Tokens struct {
	// KeysURL locates the keys that sign tokens. It is empty if Unsecured, which takes tokens that
	// are not signed.
	KeysURL   string
	Unsecured bool

	SubjectClaim string
	ClockSkew    time.Duration

	// For signed tokens. With no Audiences or no Issuer any will do, which the settings must have allowed.
	Refresh   time.Duration
	Audiences []string
	Issuer    string

	// For unsecured tokens: ScopeClaim must list all of Scopes.
	ScopeClaim string
	Scopes     []string
}

const unsecuredSkew = "unsecuredValidatorAllowableClockSkewMs"

func (n *Node) tokens(listener string) Tokens {
	s := n.saslScope(listener, OAuthBearer)
	subject := cmp.Or(s.get(subjectClaim).text, "sub")
	if keys := s.get(jwksURL).text; keys != "" {
		return Tokens{
			KeysURL:      keys,
			SubjectClaim: subject,
			ClockSkew:    time.Duration(s.get(tokenClockSkew).number) * time.Second,
			Refresh:      s.get(jwksRefresh).millis(),
			Audiences:    slices.DeleteFunc(s.get(expectedAudience).items, func(audience string) bool { return audience == "" }),
			Issuer:       s.get(expectedIssuer).text,
		}
	}
	options, _ := n.jaas(listener, OAuthBearer)
	skew, _ := parseWhole(options[unsecuredSkew], 32) // settleTokens has checked it
	return Tokens{
		Unsecured:    n.asksForUnsecured(listener),
		SubjectClaim: cmp.Or(options["unsecuredValidatorPrincipalClaimName"], subject),
		ClockSkew:    skew.millis(),
		ScopeClaim:   cmp.Or(options["unsecuredValidatorScopeClaimName"], "scope"),
		Scopes:       strings.Fields(options["unsecuredValidatorRequiredScope"]),
	}
}

// asksForUnsecured reports whether the user wants unsecured tokens, in kserve's words or in Kafka's.
func (n *Node) asksForUnsecured(listener string) bool {
	s := n.saslScope(listener, OAuthBearer)
	if allow := s.get(allowUnsecured); allow.given {
		return allow.on
	}
	// Entries for signed tokens often carry an unused unsecuredLogin option, so the handler decides.
	if handler := s.get(serverHandler).text; handler != "" {
		return strings.HasSuffix(handler, ".OAuthBearerUnsecuredValidatorCallbackHandler")
	}
	options, _ := n.jaas(listener, OAuthBearer)
	for option := range options {
		if strings.HasPrefix(option, "unsecuredLogin") || strings.HasPrefix(option, "unsecuredValidator") {
			return true
		}
	}
	return false
}

// unsecuredUser returns the name that a JAAS entry puts in its own unsecured tokens.
func unsecuredUser(options map[string]string) string {
	return options["unsecuredLoginStringClaim_"+cmp.Or(options["unsecuredLoginPrincipalClaimName"], "sub")]
}

// admitsAnyone reports whether a listener has a mechanism that proves nothing: unsecured tokens.
func (n *Node) admitsAnyone(listener string) bool {
	return slices.Contains(n.mechanisms(listener), OAuthBearer) && n.tokens(listener).Unsecured
}

// settleTokens checks the settings of a listener that offers OAUTHBEARER.
func (d *draft) settleTokens(listener string) error {
	s, t := d.saslScope(listener, OAuthBearer), d.tokens(listener)
	if t.Unsecured {
		options, _ := d.jaas(listener, OAuthBearer)
		if _, err := strconv.ParseUint(cmp.Or(options[unsecuredSkew], "0"), 10, 31); err != nil {
			return d.errorf(s.get(jaasConfig).name, "must give %s as a whole number of milliseconds", unsecuredSkew)
		}
		d.warnf("listener %s takes unsecured OAUTHBEARER tokens, so anybody can log in under any name: set %s to require signed ones", listener, jwksURL)
		return nil
	}
	if t.KeysURL == "" {
		return d.errorf(s.get(jwksURL).name, "is needed for OAUTHBEARER on listener %s: set it to where the signing keys are, "+
			"or set %s=true to take tokens that prove nothing", listener, allowUnsecured)
	}
	switch u, err := url.Parse(t.KeysURL); {
	case err != nil || u.User != nil:
		// The value is left out, since it may hold a password.
		name := s.get(jwksURL).name
		return fmt.Errorf("%s (%s) must be a well-formed URL with no user or password in it", name, d.given[name].Origin)
	case u.Scheme != "file" && (u.Scheme != "https" && u.Scheme != "http" || u.Host == ""):
		return d.errorf(s.get(jwksURL).name, "must start with https://, http:// or file:")
	}
	if allow := s.get(allowUnsecured); allow.on {
		d.warnf("%s is ignored on listener %s, which has signing keys", d.cite(allow.name), listener)
	}
	// One set of keys often signs the tokens of many tenants and services.
	if len(t.Audiences) == 0 && !s.get(anyAudience).on {
		return d.errorf(s.get(expectedAudience).name, "is needed on listener %s, which would take tokens that are meant for other services: "+
			"set it to the aud claim of this cluster's tokens, or set %s=true", listener, s.get(anyAudience).name)
	}
	if t.Issuer == "" && !s.get(anyIssuer).on {
		return d.errorf(s.get(expectedIssuer).name, "is needed on listener %s, which would take the tokens of any issuer that shares its keys: "+
			"set it to the iss claim of this cluster's tokens, or set %s=true", listener, s.get(anyIssuer).name)
	}
	return nil
}
