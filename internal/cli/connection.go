package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/protocol"
)

// pollInterval is how often a command looks again at something that it waits for.
const pollInterval = 50 * time.Millisecond

// maxPEMBytes bounds a file of certificates or keys. All public CAs together take 250 KiB.
const maxPEMBytes = 4 << 20

// Connection holds the flags that all commands share.
type Connection struct {
	BootstrapServer []string      `group:"Connection" short:"b" placeholder:"HOST:PORT" env:"KSERVE_BOOTSTRAP_SERVER" default:"127.0.0.1:9092" help:"Brokers to ask first, parted by commas (default: 127.0.0.1:9092)."`
	TLS             bool          `group:"Connection" name:"tls" help:"Use TLS. The other --tls flags imply it."`
	TLSCA           string        `group:"Connection" name:"tls-ca" placeholder:"FILE" help:"Trust the CAs of this PEM file instead of the system's."`
	TLSCert         string        `group:"Connection" name:"tls-cert" placeholder:"FILE" help:"Present the certificate of this PEM file."`
	TLSKey          string        `group:"Connection" name:"tls-key" placeholder:"FILE" help:"The PEM file of its key, if that is another."`
	User            string        `group:"Connection" placeholder:"NAME:PASSWORD" env:"KSERVE_USER" help:"Log in with SASL."`
	SASLMechanism   string        `group:"Connection" name:"sasl-mechanism" placeholder:"NAME" help:"PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or GSSAPI (default: SCRAM-SHA-512 for a user, OAUTHBEARER for a token, GSSAPI for a keytab)."`
	TokenAuth       bool          `group:"Connection" name:"token-auth" help:"Take --user as the ID:HMAC of a delegation token."`
	OAuthToken      string        `group:"Connection" name:"oauth-token" placeholder:"TOKEN" env:"KSERVE_OAUTH_TOKEN" help:"Log in with this bearer token."`
	Kerberos        KerberosLogin `group:"Connection" embed:"" prefix:"kerberos-"`
	Timeout         time.Duration `group:"Connection" placeholder:"DURATION" default:"15s" help:"How long to wait for the cluster at each step (default: 15s)."`
	JSON            bool          `name:"json" help:"Print JSON. With produce, also read JSON Lines."`

	// ForTool says that the caller stands in for one of Kafka's tools. It waits for a broker to start, and its messages name
	// properties instead of flags. ExtraOptions are what its properties ask for.
	ForTool      bool      `kong:"-"`
	ExtraOptions []kgo.Opt `kong:"-"`
}

// Validate is called by kong once it has parsed the flags.
func (c *Connection) Validate() error {
	blank := func(addr string) bool { return strings.TrimSpace(addr) == "" }
	switch {
	case len(c.BootstrapServer) == 0 || slices.ContainsFunc(c.BootstrapServer, blank):
		return errors.New("--bootstrap-server must be HOST:PORT, or several parted by commas")
	case c.Timeout <= 0:
		return errors.New("--timeout must be more than 0, such as 30s")
	case c.TLSKey != "" && c.TLSCert == "":
		return errors.New("--tls-key needs --tls-cert")
	}
	_, err := c.login()
	return err
}

// WithoutListenerName drops the NAME:// that Kafka's clients accept in front of a bootstrap server's address.
func WithoutListenerName(addr string) string {
	if _, rest, named := strings.Cut(addr, "://"); named {
		return rest
	}
	return addr
}

// seeds lists the addresses of the bootstrap servers.
func (c *Connection) seeds() (addrs []string) {
	for _, addr := range c.BootstrapServer {
		addrs = append(addrs, strings.TrimSpace(WithoutListenerName(addr)))
	}
	return addrs
}

func (c *Connection) usesTLS() bool { return c.TLS || c.TLSCA != "" || c.TLSCert != "" }

// mechanism returns the SASL mechanism, or "" if there is no login.
func (c *Connection) mechanism() string {
	switch {
	case c.SASLMechanism != "":
		return strings.ToUpper(c.SASLMechanism)
	case c.OAuthToken != "":
		return "OAUTHBEARER"
	case c.User != "":
		return "SCRAM-SHA-512"
	case c.Kerberos.Principal != "" || c.Kerberos.Keytab != "":
		return "GSSAPI"
	}
	return ""
}

func (c *Connection) login() (login sasl.Mechanism, err error) {
	if c.TokenAuth && !strings.HasPrefix(c.mechanism(), "SCRAM-") {
		return nil, errors.New("a delegation token needs its id and its HMAC as the user and the password, and a SCRAM mechanism")
	}
	name, password, _ := strings.Cut(c.User, ":")
	switch c.mechanism() {
	case "":
		return nil, nil
	case "OAUTHBEARER":
		if c.OAuthToken == "" {
			return nil, errors.New("OAUTHBEARER needs --oauth-token")
		}
		return oauth.Auth{Token: strings.TrimSpace(c.OAuthToken)}.AsMechanism(), nil
	case "GSSAPI":
		return c.Kerberos.mechanism()
	case "PLAIN":
		login = plain.Auth{User: name, Pass: password}.AsMechanism()
	case "SCRAM-SHA-256":
		login = scram.Auth{User: name, Pass: password, IsToken: c.TokenAuth}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		login = scram.Auth{User: name, Pass: password, IsToken: c.TokenAuth}.AsSha512Mechanism()
	default:
		return nil, errors.New("--sasl-mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or GSSAPI")
	}
	if name == "" || password == "" {
		return nil, fmt.Errorf("%s needs --user NAME:PASSWORD, with neither empty", login.Name())
	}
	return login, nil
}

func (c *Connection) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if c.TLSCA != "" {
		pem, err := textfile.Read(c.TLSCA, maxPEMBytes)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return nil, fmt.Errorf("--tls-ca: %s holds no certificate: name a PEM file", c.TLSCA)
		}
	}
	if c.TLSCert != "" {
		pair, err := loadKeyPair(c.TLSCert, cmp.Or(c.TLSKey, c.TLSCert))
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key must name a certificate and its unencrypted key in PEM: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// loadKeyPair is [tls.LoadX509KeyPair] for files that may start with a byte order mark.
func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := textfile.Read(certFile, maxPEMBytes)
	key, keyErr := textfile.Read(keyFile, maxPEMBytes)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair([]byte(cert), []byte(key))
}

// clientOptions are those of every client of a command.
func (c *Connection) clientOptions() ([]kgo.Opt, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(c.seeds()...), kgo.ClientID(protocol.CommandClientID), kgo.DialTimeout(c.Timeout), kgo.DisableClientMetrics(),
		// A person is waiting for the command, so the pauses are shorter than franz-go's defaults.
		kgo.MetadataMinAge(2 * pollInterval),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries)*pollInterval, time.Second) }),
	}
	if c.usesTLS() {
		config, err := c.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	login, err := c.login()
	if login != nil {
		options = append(options, kgo.SASL(login))
	}
	return options, err
}
