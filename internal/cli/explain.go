package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// explainFirstContact names the likely cause of a failed first request. A broker that expects
// another protocol just hangs up, so the cause often follows from the flags alone.
func (c *Connection) explainFirstContact(addr string, err error) error {
	var (
		network   *net.OpError
		untrusted *tls.CertificateVerificationError
	)
	failed := func(operation string) bool { return errors.As(err, &network) && network.Op == operation }
	switch {
	case failed("dial"):
		return fmt.Errorf("cannot reach %s (%w): start a broker there, or name another with --bootstrap-server", addr, network.Err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s has not answered within %s: check that it is a running Kafka broker, or raise --timeout", addr, c.Timeout)
	case errors.As(err, &untrusted):
		return fmt.Errorf("the certificate of %s is not trusted (%w): name its CA with --tls-ca, and use a host name that it lists", addr, untrusted.Err)
	case failed("remote error"):
		return fmt.Errorf("%s has refused the TLS handshake (%w): give a certificate that it trusts with --tls-cert and --tls-key", addr, network.Err)
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Errorf("%s has refused the login with %s: check --user or --oauth-token, and --sasl-mechanism", addr, c.mechanism())
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Errorf("%s does not offer %s: choose another with --sasl-mechanism", addr, c.mechanism())
	case errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("%s expects no login: drop --user and --oauth-token, and their variables", addr)
	}
	remedies := []string{"add --tls if it expects TLS"}
	if c.usesTLS() {
		remedies[0] = "drop the --tls flags if it expects no TLS"
	}
	if c.mechanism() == "" {
		remedies = append(remedies, "add --user NAME:PASSWORD if it expects a login")
	}
	if strings.Contains(err.Error(), "is SASL missing") && c.mechanism() == "" { // franz-go does not export the kind
		return fmt.Errorf("%s has hung up after the greeting: %s", addr, remedies[1])
	}
	return fmt.Errorf("cannot talk to %s (%w): %s", addr, err, strings.Join(remedies, ", or "))
}

// explain adds the remedy to errors that any command can meet once it is connected.
func (c *Connection) explain(err error) error {
	var network *net.OpError
	code, isCode := errors.AsType[*kerr.Error](err)
	switch {
	case errors.As(err, &network) && network.Op == "dial":
		return fmt.Errorf("%w: that broker is down, or advertises an address that does not work from here", err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: the cluster has not answered within %s: see kserve health, or raise --timeout", err, c.Timeout)
	case isCode && strings.HasSuffix(code.Message, "AUTHORIZATION_FAILED"):
		return fmt.Errorf("%w (log in with --user as somebody whom the ACLs allow this)", err)
	}
	return err
}

// A refusal is an error code with the broker's own words, which say more than the code's.
type refusal struct {
	code    *kerr.Error
	message string
}

func (r refusal) Error() string { return r.message + " (" + r.code.Message + ")" }
func (r refusal) Unwrap() error { return r.code }

// refused says what could not be done and why, or returns nil if err is nil.
func refused(action, name string, err error, message string) error {
	if err == nil {
		return nil
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok && message != "" {
		err = refusal{code, strings.TrimSuffix(message, ".")}
	}
	return fmt.Errorf("cannot %s %q: %w", action, name, err)
}

// A missing error names a topic or a group that does not exist.
type missing struct{ kind, name string }

func (m missing) Error() string {
	return fmt.Sprintf("%s %q does not exist: kserve %[1]ss list shows those that do", m.kind, m.name)
}

func isMissing(err error) bool { return errors.As(err, new(missing)) }
