package sim

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	saslplain "github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/protocol"
)

// The super user of a secured cluster, as whom its helpers act.
const (
	Admin         = "admin"
	AdminPassword = "the admin's password"
)

// ClientHost is the host that clients connect from.
const ClientHost = "client"

// Brokers is what a client needs to reach a cluster. [Cluster], [Process] and the Go API's cluster implement it.
type Brokers interface {
	Addrs() []string
	Dial(ctx context.Context, network, addr string) (net.Conn, error)
}

// NewClient returns a franz-go client that is closed with the test.
func NewClient(t *testing.T, to Brokers, opts ...kgo.Opt) *kgo.Client {
	client := newClient(to, opts...)
	t.Cleanup(client.Close)
	return client
}

func newClient(to Brokers, opts ...kgo.Opt) *kgo.Client {
	defaults := []kgo.Opt{
		kgo.SeedBrokers(to.Addrs()...), kgo.Dialer(to.Dial), kgo.MetadataMinAge(100 * time.Millisecond), kgo.DisableClientMetrics(),
	}
	return must.Value(kgo.NewClient(append(defaults, opts...)...))
}

// Addrs implements [Brokers].
func (c *Cluster) Addrs() (addrs []string) {
	for _, m := range c.Brokers() {
		addrs = append(addrs, m.Addr())
	}
	return addrs
}

// Dial implements [Brokers]. It gives up soon on a broker that is cut off, so that the client tries another.
func (c *Cluster) Dial(ctx context.Context, _, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return c.Net.Host(ClientHost).Dial(ctx, addr)
}

// Client returns a franz-go client that is closed with the test. In a secured cluster it logs in as [Admin].
func (c *Cluster) Client(opts ...kgo.Opt) *kgo.Client {
	if c.layout.Secured {
		return c.ClientAs(Admin, AdminPassword, opts...)
	}
	return NewClient(c.T, c, opts...)
}

// ClientAs returns a franz-go client that logs in as the user, and is closed with the test.
func (c *Cluster) ClientAs(user, password string, opts ...kgo.Opt) *kgo.Client {
	return NewClient(c.T, c, append(opts, kgo.SASL(saslplain.Auth{User: user, Pass: password}.AsMechanism()))...)
}

// Connect returns a connection to the broker on which nobody has logged in. It is closed with the test.
func (m *Machine) Connect() *protocol.Client {
	client := protocol.NewClient(m.cluster.Net.Host(ClientHost), m.Addr(), "sim")
	m.cluster.T.Cleanup(client.Close)
	return client
}

// Login is Connect, followed by a login with PLAIN.
func (m *Machine) Login(user, password string) (*protocol.Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client := m.Connect()
	return client, logIn(ctx, client, user, password)
}

func logIn(ctx context.Context, client *protocol.Client, user, password string) error {
	if _, err := client.Do(ctx, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}); err != nil {
		return err
	}
	resp, err := client.Do(ctx, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00" + user + "\x00" + password)})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.(*kmsg.SASLAuthenticateResponse).ErrorCode)
}
