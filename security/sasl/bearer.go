package sasl

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// maxBearerBytes bounds the message with the token. Tokens also travel in HTTP headers, where far
// less is allowed.
const maxBearerBytes = 128 << 10

// bearerExchange is OAUTHBEARER (RFC 7628). A bad token is not refused at once. The server first sends a challenge
// that describes the error, and fails the login when the client has acknowledged that.
type bearerExchange struct {
	validator *validator
	due       *LoginFailure
}

func (e *bearerExchange) Step(ctx context.Context, message []byte) ([]byte, *Session, error) {
	if refusal := e.due; refusal != nil {
		e.due = nil
		return nil, nil, refusal
	}
	authorizationID, token, err := parseBearer(message)
	if err != nil {
		return nil, nil, refuse(invalidCredentials("OAUTHBEARER"), "", err.Error())
	}
	session, err := e.validator.validate(ctx, token)
	if err != nil {
		challenge := `{"status":"invalid_token"}`
		if missing, ok := errors.AsType[missingScope](err); ok {
			challenge = fmt.Sprintf(`{"status":"insufficient_scope", "scope":%q}`, string(missing))
		}
		e.due = refuse(challenge, session.User, err.Error())
		return []byte(challenge), nil, nil
	}
	if !actsForSelf(authorizationID, session.User) {
		return nil, nil, actsForAnother(session.User)
	}
	return []byte{}, &session, nil
}

func (e *bearerExchange) Abandoned() *LoginFailure { return e.due }

// parseBearer reads n,[a=NAME],^Aauth=Bearer TOKEN^A[KEY=VALUE^A...]^A. The other pairs are
// extensions, which only a plugin would look at.
func parseBearer(message []byte) (authorizationID, token string, err error) {
	if len(message) > maxBearerBytes {
		return "", "", fmt.Errorf("the OAUTHBEARER message has more than %d bytes", maxBearerBytes)
	}
	header, pairs, _ := strings.Cut(string(message), ",\x01")
	binding, authorizationID, hasHeader := strings.Cut(header, ",")
	pairs, ends := strings.CutSuffix(pairs, "\x01\x01")
	if !hasHeader || binding != "n" && binding != "y" || !ends {
		return "", "", errors.New("the OAUTHBEARER message is malformed")
	}
	for pair := range strings.SplitSeq(pairs, "\x01") {
		auth, isAuth := strings.CutPrefix(pair, "auth=")
		if scheme, token, _ := strings.Cut(auth, " "); isAuth && strings.EqualFold(scheme, "Bearer") {
			return authorizationID, strings.TrimSpace(token), nil
		}
	}
	return "", "", errors.New("the OAUTHBEARER message has no bearer token")
}
