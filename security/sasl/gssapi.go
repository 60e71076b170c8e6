package sasl

import (
	"context"
	"time"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/security/kerberos"
)

// gssapiExchange is GSSAPI (RFC 4752). As in Kafka, a session does not end with its ticket.
type gssapiExchange struct{ acceptor *kerberos.Acceptor }

func (e gssapiExchange) Step(_ context.Context, token []byte) ([]byte, *Session, error) {
	answer, user, err := e.acceptor.Step(token, time.Now())
	switch {
	case err != nil:
		return nil, nil, refuse(invalidCredentials(config.GSSAPI), e.acceptor.Client(), err.Error())
	case user != "":
		return nil, &Session{User: user}, nil
	}
	return answer, nil, nil
}

func (gssapiExchange) Abandoned() *LoginFailure { return nil }

type gssapiClient struct{ *kerberos.Initiator }

func (gssapiClient) Mechanism() string { return config.GSSAPI }
