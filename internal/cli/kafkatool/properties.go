package kafkatool

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/security/certs"
	"github.com/kserve-broker/kserve/security/jaas"
	"github.com/kserve-broker/kserve/security/kerberos"
)

// properties are NAME=VALUE settings that remember which of them were asked for.
type properties struct {
	values map[string]source.Value
	asked  map[string]bool
	// written holds the values that config providers filled in as they were given, and unfilled why others could not be.
	written  map[string]string
	unfilled map[string]error
}

// loadProperties reads the file, if there is one, and then the values of a repeated flag, which win.
func loadProperties(path, flag string, pairs []string) (properties, error) {
	p := properties{map[string]source.Value{}, map[string]bool{}, map[string]string{}, map[string]error{}}
	var values []source.Value
	if path != "" {
		var err error
		values, err = source.ReadProperties(path)
		if err != nil {
			return p, err
		}
	}
	for _, pair := range pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			return p, fmt.Errorf("%s must be NAME=VALUE", flag) // The text is not quoted, as it may hold a secret.
		}
		values = append(values, source.Value{Name: strings.TrimSpace(name), Text: text, Origin: flag})
	}
	for _, v := range values {
		p.values[v.Name] = v
	}
	return p, nil
}

// fill does to a client's properties what Kafka's clients do: it lets the config providers that they
// define fill in their placeholders, leaves any other ${...} as it is, and trims the values.
func (p properties) fill() error {
	providers, err := source.NewProviders(slices.Collect(maps.Values(p.values)))
	if err != nil {
		return err
	}
	for name, v := range p.values {
		p.asked[name] = source.IsProviderSetting(name)
		text, err := providers.Fill(v.Text)
		if err != nil {
			p.unfilled[name] = fmt.Errorf("%s (%s) %w", name, v.Origin, err)
			continue
		}
		if text != v.Text {
			p.written[name] = v.Text
		}
		v.Text = strings.TrimSpace(text)
		p.values[name] = v
	}
	return nil
}

// checkFilled reports a placeholder that could not be filled in. Only the properties that were asked
// for count, since one file serves many programs.
func (p properties) checkFilled() error {
	for _, name := range slices.Sorted(maps.Keys(p.unfilled)) {
		if p.asked[name] {
			return p.unfilled[name]
		}
	}
	return nil
}

// or returns the value, even an empty one, or else the fallback.
func (p properties) or(name, fallback string) string {
	p.asked[name] = true
	if v, ok := p.values[name]; ok {
		return v.Text
	}
	return fallback
}

func (p properties) get(name string) string { return p.or(name, "") }

// flag reads a boolean as Java does: whatever is not true is false.
func (p properties) flag(name string, fallback bool) bool {
	return strings.EqualFold(strings.TrimSpace(p.or(name, strconv.FormatBool(fallback))), "true")
}

// choose returns what the value stands for. A property that is not set has the value "".
func choose[T any](name, value string, choices map[string]T) (T, error) {
	for choice, meaning := range choices {
		if strings.EqualFold(choice, strings.TrimSpace(value)) {
			return meaning, nil
		}
	}
	var none T
	if strings.ContainsAny(value, `"'`) {
		return none, fmt.Errorf("%s must be written without quotes", name)
	}
	return none, fmt.Errorf("%s must be one of %s", name, strings.TrimPrefix(strings.Join(slices.Sorted(maps.Keys(choices)), ", "), ", "))
}

// unused cites the properties that nothing has asked for. What does not look like a name may be the
// rest of a password, so only its place is given.
func (p properties) unused() (cited []string) {
	plausible := regexp.MustCompile(`^[a-zA-Z]+([._-][a-zA-Z]+)*$`)
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		switch v := p.values[name]; {
		case p.asked[name]:
		case plausible.MatchString(name) && v.Text != "":
			cited = append(cited, name+" ("+v.Origin+")")
		default:
			cited = append(cited, v.Origin)
		}
	}
	return cited
}

// connection reads the properties that all of Kafka's clients have, except for the addresses.
func (p properties) connection() (*cli.Connection, error) {
	c := &cli.Connection{Timeout: toolTimeout, ForTool: true}
	if text := p.get("default.api.timeout.ms"); text != "" {
		millis, err := strconv.ParseUint(text, 10, 31)
		if err != nil || millis == 0 {
			return nil, errors.New("default.api.timeout.ms must be a number of milliseconds, at least 1")
		}
		c.Timeout = time.Duration(millis) * time.Millisecond
	}
	if id := p.get("client.id"); id != "" {
		c.ExtraOptions = append(c.ExtraOptions, kgo.ClientID(id))
	}
	protocol, err := choose("security.protocol", p.get("security.protocol"), map[string]config.Protocol{
		"": {}, "PLAINTEXT": {}, "SSL": {TLS: true}, "SASL_PLAINTEXT": {SASL: true}, "SASL_SSL": {TLS: true, SASL: true},
	})
	if err == nil && protocol.SASL {
		err = p.addLogin(c)
	}
	if err == nil && protocol.TLS {
		err = p.addTLS(c)
	}
	return c, err
}

func (p properties) addLogin(c *cli.Connection) (err error) {
	c.SASLMechanism, err = choose("sasl.mechanism", p.or("sasl.mechanism", "GSSAPI"), map[string]string{
		"PLAIN": "PLAIN", "SCRAM-SHA-256": "SCRAM-SHA-256", "SCRAM-SHA-512": "SCRAM-SHA-512", "OAUTHBEARER": "OAUTHBEARER",
		"GSSAPI": "GSSAPI",
	})
	if err != nil {
		return err
	}
	if c.SASLMechanism == "OAUTHBEARER" {
		c.OAuthToken = os.Getenv("KSERVE_OAUTH_TOKEN")
		if c.OAuthToken == "" {
			return errors.New("kserve cannot run the Java class that gets a token for OAUTHBEARER: put one in $KSERVE_OAUTH_TOKEN")
		}
		return nil
	}
	environment := source.NewEnvironment(os.Environ())
	options, err := jaas.ClientLogin(p.get("sasl.jaas.config"), environment.JAASFile())
	if c.SASLMechanism == "GSSAPI" {
		keytab := kerberos.SettingsOf(options)
		if err == nil && (keytab.Principal == "" || keytab.Keytab == "") {
			err = errors.New(`for GSSAPI, which is the default sasl.mechanism, sasl.jaas.config needs keyTab="PATH" and principal="NAME"`)
		}
		c.Kerberos = cli.KerberosLogin{
			Principal: keytab.Principal, Keytab: keytab.Keytab, Service: cmp.Or(keytab.ServiceName, p.get("sasl.kerberos.service.name")),
			ConfigFile: cmp.Or(environment.KerberosConfigFile(), os.Getenv("KRB5_CONFIG")),
		}
		return err
	}
	switch name := options["username"]; {
	case err != nil:
		return err
	case name == "" || options["password"] == "" || strings.Contains(name, ":"):
		return errors.New(`sasl.jaas.config needs username="NAME", without a colon, and password="PASSWORD"`)
	}
	c.User = options["username"] + ":" + options["password"]
	c.TokenAuth = strings.EqualFold(options["tokenauth"], "true")
	return nil
}

func (p properties) store(prefix string, inline ...string) config.TLSStore {
	p.get(prefix + "type") // The type is marked as used, but it is detected from the content.
	store := config.TLSStore{Setting: prefix + "location", Path: p.get(prefix + "location"), Password: p.get(prefix + "password")}
	store.Written = p.written[prefix+"location"]
	for _, name := range inline {
		if text := p.get(prefix + name); text != "" {
			store.Setting, store.PEM = prefix+name, store.PEM+text+"\n"
		}
	}
	return store
}

// addTLS reads the stores, and checks certificates, as one broker does that dials another.
func (p properties) addTLS(c *cli.Connection) error {
	settings := config.TLS{
		Keys: p.store("ssl.keystore.", "key", "certificate.chain"), Trust: p.store("ssl.truststore.", "certificates"),
		VerifyHost: p.or("ssl.endpoint.identification.algorithm", "https") != "",
		Protocols:  p.get("ssl.enabled.protocols"), CipherSuites: p.get("ssl.cipher.suites"), PrincipalRules: "DEFAULT",
	}
	settings.KeyPassword = cmp.Or(p.get("ssl.key.password"), settings.Keys.Password)
	source, err := certs.Open(func() config.TLS { return settings }, slog.Default())
	if err != nil {
		return err
	}
	c.ExtraOptions = append(c.ExtraOptions, kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(addr) // the dialer reports a bad address
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: c.Timeout}, Config: source.Client(host)}
		verify := dialer.Config.VerifyConnection
		dialer.Config.VerifyConnection = func(state tls.ConnectionState) error {
			if err := verify(state); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return nil
		}
		return dialer.DialContext(ctx, network, addr)
	}))
	return nil
}
