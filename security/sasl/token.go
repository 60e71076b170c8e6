package sasl

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// validator checks JSON web tokens: signed ones if it has keys, and otherwise unsecured ones.
type validator struct {
	rules TokenRules
	keys  *keyCache
}

func newValidator(o Options) (*validator, error) {
	rules := o.Config.Tokens
	if rules.KeysURL == "" {
		if !rules.Unsecured {
			return nil, errors.New("OAUTHBEARER has no signing keys, and unsecured tokens were not asked for")
		}
		return &validator{rules: rules}, nil
	}
	source, err := newKeySource(rules.KeysURL, o.Dialer)
	if err != nil {
		return nil, err
	}
	// A file is checked at the start. An endpoint is not, because it may start after the broker.
	if source.isFile() {
		if _, err := source.read(context.Background()); err != nil {
			return nil, fmt.Errorf("sasl.oauthbearer.jwks.endpoint.url: %w", err)
		}
	}
	return &validator{rules, &keyCache{read: source.read, maxAge: rules.Refresh, logger: o.Logger}}, nil
}

// validate returns the session that a valid token gives. With an error, the session holds only the name that the token
// claims, for the log. An error quotes nothing that could be used to log in.
func (v *validator) validate(ctx context.Context, text string) (Session, error) {
	claims := jwt.MapClaims{}
	parser := jwt.NewParser(jwt.WithPaddingAllowed())
	token, parts, err := parser.ParseUnverified(text, claims)
	user, _ := claims[v.rules.SubjectClaim].(string)
	session := Session{User: user}
	if err != nil {
		return session, errors.New("the token is not a JSON web token with a known algorithm")
	}
	if err := v.checkSignature(ctx, token, parts[0]+"."+parts[1]); err != nil {
		return session, err
	}
	if strings.TrimSpace(user) == "" {
		return session, fmt.Errorf("the token has no user name in its claim %q", v.rules.SubjectClaim)
	}
	session.Expires, err = v.lifetime(claims, time.Now())
	if err != nil {
		return session, err
	}
	if v.keys == nil {
		return session, v.checkScopes(claims)
	}
	return session, v.checkParties(claims)
}

func (v *validator) checkSignature(ctx context.Context, token *jwt.Token, signed string) error {
	algorithm := token.Method.Alg()
	if v.keys == nil {
		if token.Method != jwt.SigningMethodNone || len(token.Signature) > 0 {
			return errors.New("the token is signed, but the listener has no sasl.oauthbearer.jwks.endpoint.url")
		}
		return nil
	}
	switch token.Method.(type) {
	case *jwt.SigningMethodRSA, *jwt.SigningMethodRSAPSS, *jwt.SigningMethodECDSA, *jwt.SigningMethodEd25519:
	default:
		return fmt.Errorf("the token's algorithm is %s, and only those with a public key are accepted", algorithm)
	}
	if _, ok := token.Header["crit"]; ok {
		return errors.New("the token's header has critical extensions, and none is supported")
	}
	id, _ := token.Header["kid"].(string)
	keys, err := v.keys.find(ctx, id)
	if err != nil {
		return err
	}
	for _, k := range keys {
		if (k.algorithm == "" || k.algorithm == algorithm) && token.Method.Verify(signed, token.Signature, k.public) == nil {
			return nil
		}
	}
	return errors.New("the token's signature is wrong")
}

// lifetime returns the time from which the token is refused: its expiry, and the skew after that.
func (v *validator) lifetime(claims jwt.MapClaims, now time.Time) (time.Time, error) {
	expiry, ok := timeOf(claims, "exp")
	if !ok {
		return time.Time{}, errors.New("the token has no valid expiry time")
	}
	end := expiry.Add(v.rules.ClockSkew)
	if !now.Before(end) {
		return time.Time{}, fmt.Errorf("the token expired at %s", expiry.UTC().Format(time.RFC3339))
	}
	if _, given := claims["nbf"]; given {
		if start, ok := timeOf(claims, "nbf"); !ok || now.Add(v.rules.ClockSkew).Before(start) {
			return time.Time{}, errors.New("the token is not valid yet")
		}
	}
	return end, nil
}

// timeOf reads seconds since 1970, with the fraction that the library would drop. A time beyond
// the year 2200 counts as that, so that what is left of a session always fits a Duration.
func timeOf(claims jwt.MapClaims, name string) (time.Time, bool) {
	const year2200 = 7258118400
	seconds, ok := claims[name].(float64)
	return time.UnixMilli(int64(math.Round(min(max(seconds, 0), year2200) * 1000))), ok
}

// checkParties checks who made the token, and for whom.
func (v *validator) checkParties(claims jwt.MapClaims) error {
	if issuer, _ := claims.GetIssuer(); v.rules.Issuer != "" && issuer != v.rules.Issuer {
		return fmt.Errorf("the token's issuer is %q, not %q", clip(issuer), v.rules.Issuer)
	}
	audiences, _ := claims.GetAudience() // a malformed claim names none
	expected := func(audience string) bool { return slices.Contains(v.rules.Audiences, audience) }
	if len(v.rules.Audiences) == 0 || slices.ContainsFunc(audiences, expected) {
		return nil
	}
	return fmt.Errorf("the token's audience is %q, and sasl.oauthbearer.expected.audience is %q",
		clip(strings.Join(audiences, ",")), strings.Join(v.rules.Audiences, ","))
}

// missingScope is the error for a token that lacks a required scope.
type missingScope string

func (s missingScope) Error() string { return fmt.Sprintf("the token lacks the scope %q", string(s)) }

func (v *validator) checkScopes(claims jwt.MapClaims) error {
	// A scope claim has the shape of an audience: one text, or a list of them.
	listed, _ := jwt.MapClaims{"aud": claims[v.rules.ScopeClaim]}.GetAudience()
	granted := strings.Fields(strings.Join(listed, " "))
	for _, scope := range v.rules.Scopes {
		if !slices.Contains(granted, scope) {
			return missingScope(scope)
		}
	}
	return nil
}
