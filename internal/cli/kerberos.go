package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/kerberos"
)

// KerberosLogin holds the flags for a login with a keytab.
type KerberosLogin struct {
	Principal  string `placeholder:"NAME" env:"KSERVE_KERBEROS_PRINCIPAL" help:"Log in with Kerberos as this principal."`
	Keytab     string `placeholder:"FILE" env:"KSERVE_KERBEROS_KEYTAB" help:"The keytab with that principal's keys."`
	Service    string `placeholder:"NAME" help:"The first part of the brokers' principals (default: kafka)."`
	ConfigFile string `name:"config" placeholder:"FILE" env:"KRB5_CONFIG" help:"Where the KDCs are listed (default: /etc/krb5.conf)."`
}

func (k KerberosLogin) mechanism() (sasl.Mechanism, error) {
	if k.Principal == "" || k.Keytab == "" {
		return nil, errors.New("GSSAPI needs --kerberos-principal and --kerberos-keytab")
	}
	identity, err := kerberos.Open(kerberos.Settings{
		Principal: k.Principal, Keytab: k.Keytab, ServiceName: cmp.Or(k.Service, "kafka"), ConfigFile: k.ConfigFile,
	}, slog.Default())
	if err != nil {
		return nil, err
	}
	return gssapiMechanism{identity.Tickets(protocol.TCP{})}, nil
}

// gssapiMechanism is the nodes' own Kerberos login, in the form that franz-go takes.
type gssapiMechanism struct{ tickets *kerberos.Tickets }

func (gssapiMechanism) Name() string { return config.GSSAPI }

// errNoTicket marks a failure to get a ticket, for which the broker is not to blame.
var errNoTicket = errors.New("cannot log in with Kerberos")

func (m gssapiMechanism) Authenticate(ctx context.Context, addr string) (sasl.Session, []byte, error) {
	host, _, _ := net.SplitHostPort(addr) // The client has dialled it.
	initiator, err := m.tickets.Initiate(ctx, host)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errNoTicket, err)
	}
	token, _, err := initiator.Step(nil)
	return gssapiSession{initiator}, token, err
}

type gssapiSession struct{ initiator *kerberos.Initiator }

func (s gssapiSession) Challenge(answer []byte) (bool, []byte, error) {
	token, done, err := s.initiator.Step(answer)
	return done, token, err
}
