package config

import (
	"crypto/hmac"
	"crypto/sha512"
)

// DelegationTokenKey is the name of the setting that switches delegation tokens on.
const DelegationTokenKey = "delegation.token.secret.key"

// DelegationTokens holds the settings for delegation tokens. Times are in milliseconds, because a time.Duration cannot
// hold every value that the settings allow.
type DelegationTokens struct {
	// Key is empty if tokens are switched off.
	Key TokenKey
	// MaxLifetimeMs is how long after its creation a token can last, however often it is renewed.
	MaxLifetimeMs int64
	// RenewalMs is how long a token lasts after its creation or its latest renewal.
	RenewalMs int64
	// CheckIntervalMs is how often the controller deletes the tokens that have expired.
	CheckIntervalMs int64
}

// TokenKey is the secret from which the brokers derive each token's HMAC. Neither of the two is ever stored.
type TokenKey string

// HMAC returns the secret half of a token. Its base64 form is the token's password.
func (k TokenKey) HMAC(tokenID string) []byte {
	mac := hmac.New(sha512.New, []byte(k))
	mac.Write([]byte(tokenID))
	return mac.Sum(nil)
}

var delegationTokenSettings = []setting{
	{name: DelegationTokenKey, kind: password, def: null,
		doc:  "Switches delegation tokens on. Every broker needs the same value, and whoever knows it can use any token.",
		node: func(d *Draft, v parsed) { d.Security.DelegationTokens.Key = TokenKey(v.text) }},
	{name: "delegation.token.max.lifetime.ms", kind: long, def: "604800000", check: atLeast(1),
		doc:  "How long a delegation token can last, however often it is renewed. The controller's value counts.",
		node: func(d *Draft, v parsed) { d.Security.DelegationTokens.MaxLifetimeMs = v.number }},
	{name: "delegation.token.expiry.time.ms", kind: long, def: "86400000", check: atLeast(1),
		doc:  "How long a delegation token lasts unless it is renewed. The controller's value counts.",
		node: func(d *Draft, v parsed) { d.Security.DelegationTokens.RenewalMs = v.number }},
	{name: "delegation.token.expiry.check.interval.ms", kind: long, def: "3600000", check: atLeast(1),
		doc:  "How often the controller deletes expired delegation tokens. Nobody can log in with one meanwhile.",
		node: func(d *Draft, v parsed) { d.Security.DelegationTokens.CheckIntervalMs = v.number }},
}
