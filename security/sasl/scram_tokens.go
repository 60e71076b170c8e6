package sasl

import (
	"encoding/base64"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

// maxDerivedTokens bounds the credentials that a listener remembers for one mechanism. Deriving one takes milliseconds,
// and all the workers of a job log in with the same token.
const maxDerivedTokens = 1024

// scramTokens finds the credentials of delegation tokens for one SCRAM mechanism. A token's id is the user's name, and
// its HMAC in base64 is the password.
type scramTokens struct {
	scram  metadata.Scram
	key    config.TokenKey
	stored func() metadata.DelegationTokens

	mu      sync.Mutex
	derived map[string]metadata.Credential // by token id
}

// session returns the session that a token gives at a time, or why it gives none.
func (t *scramTokens) session(id string, now time.Time) (*Session, error) {
	if t.key == "" {
		return nil, errors.New("delegation tokens are switched off: give every broker the same " + config.DelegationTokenKey)
	}
	token := t.stored().Get(id)
	if token == nil {
		return nil, errors.New("unknown delegation token")
	}
	owner, isUser := strings.CutPrefix(token.Owner, protocol.UserPrefix)
	switch {
	case token.ExpiredAt(now.UnixMilli()):
		return nil, errors.New("the delegation token has expired")
	case !isUser:
		return nil, errors.New("the delegation token's owner is not a user")
	}
	return &Session{User: owner, Expires: time.UnixMilli(token.ExpiresMs), Delegated: true}, nil
}

// credential returns the credential of a token. The salt must be the same whenever the id is.
func (t *scramTokens) credential(id string, salt []byte) metadata.Credential {
	t.mu.Lock()
	credential, known := t.derived[id]
	t.mu.Unlock()
	if known {
		return credential
	}
	password := base64.StdEncoding.EncodeToString(t.key.HMAC(id))
	credential = t.scram.Credential(t.scram.Salt(password, salt, staticIterations), salt, staticIterations)

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.derived == nil || len(t.derived) >= maxDerivedTokens {
		t.derived = map[string]metadata.Credential{}
	}
	t.derived[strings.Clone(id)] = credential // The id is a part of the client's whole message.
	return credential
}
