package sasl

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"

	"github.com/kserve-broker/kserve/config"
)

// plainExchange is PLAIN (RFC 4616). As in Kafka, it knows only the static users.
type plainExchange struct{ users config.Users }

func (e plainExchange) Step(_ context.Context, token []byte) ([]byte, *Session, error) {
	const message = "Authentication failed: the user or the password is wrong."
	parts := strings.SplitN(string(token), "\x00", 4)
	if len(parts) != 3 {
		return nil, nil, refuse("Authentication failed: a PLAIN message has three fields.", "", "the PLAIN message is malformed")
	}
	authorizationID, user, password := parts[0], parts[1], parts[2]
	switch known, matches := e.check(user, password); {
	case user == "":
		return nil, nil, refuse("Authentication failed: the user name is empty.", "", "no user name")
	case password == "":
		return nil, nil, refuse("Authentication failed: the password is empty.", user, "no password")
	case !known:
		return nil, nil, refuse(message, user, "unknown user (stored SCRAM credentials are not for PLAIN)")
	case !matches:
		return nil, nil, refuse(message, user, "wrong password")
	case authorizationID != "" && authorizationID != user:
		return nil, nil, actsForAnother(user)
	}
	return []byte{}, &Session{User: strings.Clone(user)}, nil // the name must not keep the password in memory
}

// check compares digests, also for an unknown user, so that the time taken tells nothing.
func (e plainExchange) check(user, password string) (known, matches bool) {
	passwords, known := e.users[user]
	if !known {
		passwords = []string{""}
	}
	given, equal := sha256.Sum256([]byte(password)), 0
	for _, p := range passwords {
		want := sha256.Sum256([]byte(p))
		equal |= subtle.ConstantTimeCompare(given[:], want[:])
	}
	return known, known && equal == 1
}

func (plainExchange) Abandoned() *LoginFailure { return nil }
