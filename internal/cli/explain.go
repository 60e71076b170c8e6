package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/internal/admin"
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
	case errors.Is(err, errNoTicket):
		return err
	case failed("dial"):
		return fmt.Errorf("cannot reach %s (%w): start a broker there, or name another with --bootstrap-server", addr, network.Err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s has not answered within %s: check that it is a running Kafka broker, or raise %s",
			addr, c.Timeout, c.timeoutName())
	case errors.As(err, &untrusted):
		return fmt.Errorf("the certificate of %s is not trusted (%w): name its CA with %s, and use a host name that it lists",
			addr, untrusted.Err, c.flagOrProperty("--tls-ca", "ssl.truststore.location"))
	case failed("remote error"):
		return fmt.Errorf("%s has refused the TLS handshake (%w): give a certificate that it trusts with %s",
			addr, network.Err, c.flagOrProperty("--tls-cert and --tls-key", "ssl.keystore.location"))
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Errorf("%s has refused the login with %s: check %s", addr, c.mechanism(),
			c.flagOrProperty("--user, --oauth-token or --kerberos-principal, and --sasl-mechanism", "sasl.jaas.config and sasl.mechanism"))
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Errorf("%s does not offer %s: choose another with %s", addr, c.mechanism(),
			c.flagOrProperty("--sasl-mechanism", "sasl.mechanism"))
	case errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("%s expects no login: drop %s", addr,
			c.flagOrProperty("--user and --oauth-token, and their variables", "SASL from security.protocol"))
	case c.ForTool:
		return fmt.Errorf("cannot talk to %s (%w): if it is up, give its security.protocol in the file of --command-config", addr, err)
	}
	remedies := []string{"add --tls if it expects TLS"}
	if c.usesTLS() {
		remedies[0] = "drop the --tls flags if it expects no TLS"
	}
	if c.mechanism() == "" {
		remedies = append(remedies, "add --user NAME:PASSWORD if it expects a login")
	}
	if strings.Contains(err.Error(), "is SASL missing") && c.mechanism() == "" { // franz-go does not export this error's type.
		return fmt.Errorf("%s has hung up after the greeting: %s", addr, remedies[1])
	}
	if isHangUp(err) {
		remedies = append(remedies, "see in its log whether it is at its limit on connections")
	}
	return fmt.Errorf("cannot talk to %s (%w): %s", addr, err, strings.Join(remedies, ", or "))
}

// isRejection reports whether a broker has answered, and the two sides do not accept each other.
func isRejection(err error) bool {
	network, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && network.Op == "remote error" || errors.As(err, new(*tls.CertificateVerificationError)) ||
		errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, kerr.UnsupportedSaslMechanism) ||
		errors.Is(err, kerr.IllegalSaslState) || errors.Is(err, errNoTicket)
}

// isHangUp reports whether a broker has taken a connection and then closed it.
func isHangUp(err error) bool {
	network, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && (network.Op == "read" || network.Op == "write") && !network.Timeout() && !errors.Is(err, net.ErrClosed) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// flagOrProperty names a remedy as the caller knows it: by kserve's flag, or by the property of Kafka's tools.
func (c *Connection) flagOrProperty(flag, property string) string {
	if c.ForTool {
		return property
	}
	return flag
}

func (c *Connection) timeoutName() string {
	return c.flagOrProperty("--timeout", "default.api.timeout.ms")
}

// An explainedError already names its remedy.
type explainedError struct{ error }

func (e explainedError) Unwrap() error { return e.error }

// Explained marks an error that does not come from a broker, such as that of an object store or of the HTTP API. A failed
// dial or a timeout in it then earns no advice about brokers.
func Explained(err error) error { return explainedError{err} }

// explain adds the remedy to errors that any command can meet once it is connected.
func (c *Connection) explain(err error) error {
	var network *net.OpError
	code, isCode := errors.AsType[*kerr.Error](err)
	switch {
	case errors.As(err, new(explainedError)):
	case errors.As(err, &network) && network.Op == "dial":
		return fmt.Errorf("%w: that broker is down, or advertises an address that does not work from here", err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: the cluster has not answered within %s: see kserve health, or raise %s", err, c.Timeout, c.timeoutName())
	case isCode && strings.HasSuffix(code.Message, "AUTHORIZATION_FAILED"):
		return fmt.Errorf("%w (log in with %s as somebody whom the ACLs allow this)", err, c.flagOrProperty("--user", "sasl.jaas.config"))
	}
	return err
}

// Refused returns an error that says what could not be done and why, or nil if err is nil. The message is the broker's.
func Refused(action, name string, err error, message string) error {
	if err == nil {
		return nil
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok && message != "" {
		err = admin.Refusal{Code: code, Message: message}
	}
	return fmt.Errorf("cannot %s %q: %w", action, name, err)
}

// RefusedWith is [Refused] for the error code and message of a response.
func RefusedWith(action, name string, code int16, message *string) error {
	return Refused(action, name, admin.Refused(code, message), "")
}

// A notFoundError names a topic or a group that does not exist.
type notFoundError struct{ kind, name string }

func (m notFoundError) Error() string {
	return fmt.Sprintf("%s %q does not exist: kserve %[1]ss list shows those that do", m.kind, m.name)
}

// IsMissing reports whether an error says that a topic or a group does not exist.
func IsMissing(err error) bool { return errors.As(err, new(notFoundError)) }
