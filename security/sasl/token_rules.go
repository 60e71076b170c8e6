package sasl

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
)

// TokenRules says which OAUTHBEARER tokens a listener takes.
type TokenRules struct {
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

// bearerValue returns a setting as it holds for OAUTHBEARER.
func (l Listener) bearerValue(setting string) config.ListenerValue {
	return l.value(config.OAuthBearer, setting)
}

func (l Listener) tokens() TokenRules {
	subject := cmp.Or(l.bearerValue(config.SubjectClaim).Text, "sub")
	if keys := l.bearerValue(config.JWKSURL).Text; keys != "" {
		return TokenRules{
			KeysURL:      keys,
			SubjectClaim: subject,
			ClockSkew:    time.Duration(l.bearerValue(config.TokenClockSkew).Number) * time.Second,
			Refresh:      l.bearerValue(config.JWKSRefresh).Duration,
			Audiences:    source.NonEmpty(l.bearerValue(config.ExpectedAudience).Items),
			Issuer:       l.bearerValue(config.ExpectedIssuer).Text,
		}
	}
	options, _ := l.jaasOptions(config.OAuthBearer)
	skew, _ := strconv.Atoi(options[unsecuredSkew]) // checkTokens has checked it
	return TokenRules{
		Unsecured:    l.asksForUnsecured(),
		SubjectClaim: cmp.Or(options["unsecuredValidatorPrincipalClaimName"], subject),
		ClockSkew:    time.Duration(skew) * time.Millisecond,
		ScopeClaim:   cmp.Or(options["unsecuredValidatorScopeClaimName"], "scope"),
		Scopes:       strings.Fields(options["unsecuredValidatorRequiredScope"]),
	}
}

// asksForUnsecured reports whether the user wants unsecured tokens, in kserve's words or in Kafka's.
func (l Listener) asksForUnsecured() bool {
	if allow := l.bearerValue(config.AllowUnsecured); allow.Given {
		return allow.On
	}
	// Entries for signed tokens often carry an unused unsecuredLogin option, so the handler decides.
	if handler := l.bearerValue(config.ServerHandler).Text; handler != "" {
		return strings.HasSuffix(handler, ".OAuthBearerUnsecuredValidatorCallbackHandler")
	}
	options, _ := l.jaasOptions(config.OAuthBearer)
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

// AdmitsAnyone reports whether a listener has a mechanism that proves nothing: unsecured tokens.
func (l Listener) AdmitsAnyone() bool {
	return slices.Contains(l.mechanisms(), config.OAuthBearer) && l.tokens().Unsecured
}

// checkTokens checks the settings of a listener that offers OAUTHBEARER.
func (c checker) checkTokens() error {
	t := c.tokens()
	if t.Unsecured {
		options, _ := c.jaasOptions(config.OAuthBearer)
		if _, err := strconv.ParseUint(cmp.Or(options[unsecuredSkew], "0"), 10, 31); err != nil {
			return c.draft.Errorf(c.bearerValue(config.JAASConfig).Name, "must give %s as a whole number of milliseconds", unsecuredSkew)
		}
		c.draft.Warnf("listener %s takes unsecured OAUTHBEARER tokens, so anybody can log in under any name: "+
			"set %s to require signed ones", c.name, config.JWKSURL)
		return nil
	}
	if t.KeysURL == "" {
		return c.draft.Errorf(c.bearerValue(config.JWKSURL).Name, "is needed for OAUTHBEARER on listener %s: "+
			"set it to where the signing keys are, "+
			"or set %s=true to take tokens that prove nothing", c.name, config.AllowUnsecured)
	}
	switch u, err := url.Parse(t.KeysURL); {
	case err != nil || u.User != nil:
		// The value is left out, since it may hold a password.
		name := c.bearerValue(config.JWKSURL).Name
		return fmt.Errorf("%s (%s) must be a well-formed URL with no user or password in it", name, c.draft.Given[name].Origin)
	case u.Scheme != "file" && (u.Scheme != "https" && u.Scheme != "http" || u.Host == ""):
		return c.draft.Errorf(c.bearerValue(config.JWKSURL).Name, "must start with https://, http:// or file:")
	}
	if allow := c.bearerValue(config.AllowUnsecured); allow.On {
		c.draft.Warnf("%s is ignored on listener %s, which has signing keys", c.draft.Cite(allow.Name), c.name)
	}
	// One set of keys often signs the tokens of many tenants and services.
	if len(t.Audiences) == 0 && !c.bearerValue(config.AllowAnyAudience).On {
		return c.draft.Errorf(c.bearerValue(config.ExpectedAudience).Name, "is needed on listener %s, "+
			"which would take tokens that are meant for other services: "+
			"set it to the aud claim of this cluster's tokens, or set %s=true", c.name, c.bearerValue(config.AllowAnyAudience).Name)
	}
	if t.Issuer == "" && !c.bearerValue(config.AllowAnyIssuer).On {
		return c.draft.Errorf(c.bearerValue(config.ExpectedIssuer).Name, "is needed on listener %s, "+
			"which would take the tokens of any issuer that shares its keys: "+
			"set it to the iss claim of this cluster's tokens, or set %s=true", c.name, c.bearerValue(config.AllowAnyIssuer).Name)
	}
	return nil
}
