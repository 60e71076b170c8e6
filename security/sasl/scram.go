package sasl

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// maxScramBytes bounds a message, the first of which is kept until the second arrives. Real ones
// have a few hundred bytes.
const maxScramBytes = 8 << 10

// scramExchange is SCRAM (RFC 5802) without channel binding. The library's server is of no use
// here: it takes neither librdkafka's nonce nor more than one credential for a user.
type scramExchange struct {
	users  *scramUsers
	tokens *scramTokens

	withToken         bool // user is the id of a delegation token
	user, clientNonce string
	header            string // the first message's GS2 header, which the second must repeat
	nonce             string // the client's and the server's together
	transcript        string // what both sides sign, so far; empty before the first step
}

func (e *scramExchange) Step(_ context.Context, token []byte) ([]byte, *Session, error) {
	switch {
	case len(token) > maxScramBytes:
		return nil, nil, e.refuse(fmt.Sprintf("a SCRAM message has more than %d bytes", maxScramBytes))
	case e.transcript == "":
		answer, err := e.first(string(token))
		return answer, nil, err
	default:
		return e.final(string(token))
	}
}

func (*scramExchange) Abandoned() *LoginFailure { return nil }

func (e *scramExchange) refuse(cause string) *LoginFailure {
	return refuse(invalidCredentials(e.users.name), e.user, cause)
}

// first answers n,[a=NAME],n=NAME,r=NONCE[,EXTENSION...].
func (e *scramExchange) first(message string) ([]byte, error) {
	const malformed = "the first SCRAM message is malformed"
	fields := strings.Split(message, ",")
	// The flag y means that the client supports channel binding and believes that the server does not, which is true.
	if len(fields) < 4 || fields[0] != "n" && fields[0] != "y" {
		return nil, e.refuse(malformed)
	}
	var hasUser, hasNonce bool
	e.user, hasUser = saslName(fields[2], "n=")
	e.clientNonce, hasNonce = strings.CutPrefix(fields[3], "r=")
	switch {
	case !hasUser || !hasNonce || e.clientNonce == "":
		return nil, e.refuse(malformed)
	case !actsForSelf(fields[1], e.user):
		return nil, actsForAnother(e.user)
	}
	e.withToken = slices.ContainsFunc(fields[4:], func(extension string) bool { return strings.EqualFold(extension, "tokenauth=true") })
	salt, iterations := e.users.challenge(e.user)
	if e.withToken {
		salt, iterations = e.users.salt(e.user), staticIterations
	}
	e.header, e.nonce = fields[0]+","+fields[1]+",", e.clientNonce+rand.Text()
	answer := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, base64.StdEncoding.EncodeToString(salt), iterations)
	e.transcript = message[len(e.header):] + "," + answer
	return []byte(answer), nil
}

// final answers c=HEADER,r=NONCE[,EXTENSION...],p=PROOF.
func (e *scramExchange) final(message string) ([]byte, *Session, error) {
	scram := e.users.scram
	fields := strings.Split(message, ",")
	last := len(fields) - 1
	encoded, hasProof := strings.CutPrefix(fields[last], "p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case len(fields) < 3 || !hasProof || err != nil || len(proof) != scram.Hash().Size():
		return nil, nil, e.refuse("the final SCRAM message is malformed")
	case fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(e.header)):
		return nil, nil, e.refuse("the final SCRAM message does not repeat the header of the first")
	case fields[1] != "r="+e.nonce && fields[1] != "r="+e.clientNonce+e.nonce: // the latter from librdkafka before 2.6.1
		return nil, nil, e.refuse("the final SCRAM message has the wrong nonce")
	}
	signed := e.transcript + "," + strings.Join(fields[:last], ",")
	session, credentials, err := e.claimed()
	if err != nil {
		return nil, nil, e.refuse(err.Error())
	}
	for _, c := range credentials {
		clientKey := scram.MAC(c.StoredKey, signed)
		subtle.XORBytes(clientKey, clientKey, proof)
		if hmac.Equal(scram.Sum(clientKey), c.StoredKey) {
			return []byte("v=" + base64.StdEncoding.EncodeToString(scram.MAC(c.ServerKey, signed))), session, nil
		}
	}
	if e.withToken {
		return nil, nil, e.refuse("wrong HMAC for the delegation token, or the brokers differ in " + config.DelegationTokenKey)
	}
	return nil, nil, e.refuse("wrong password")
}

// claimed returns the session that the client asks for, and the credentials of which it must prove one.
func (e *scramExchange) claimed() (*Session, []metadata.Credential, error) {
	if e.withToken {
		session, err := e.tokens.session(e.user, time.Now())
		if err != nil {
			return nil, nil, err
		}
		return session, []metadata.Credential{e.tokens.credential(e.user, e.users.salt(e.user))}, nil
	}
	credentials := e.users.credentials(e.user)
	if len(credentials) == 0 {
		return nil, nil, errors.New("unknown user, or one with no credential for this mechanism")
	}
	return &Session{User: e.user}, credentials, nil
}

// saslName reads a field that holds a name, in which =2C stands for a comma and =3D for =.
func saslName(field, prefix string) (string, bool) {
	name, ok := strings.CutPrefix(field, prefix)
	if !ok || name == "" || strings.Count(name, "=") != strings.Count(name, "=2C")+strings.Count(name, "=3D") {
		return "", false
	}
	return strings.ReplaceAll(strings.ReplaceAll(name, "=2C", ","), "=3D", "="), true
}

// actsForSelf reports whether the authorization id of a GS2 header is absent or the user's name.
// Some clients do not escape it.
func actsForSelf(field, user string) bool {
	name, ok := saslName(field, "a=")
	return field == "" || field == "a=" || field == "a="+user || ok && name == user
}
