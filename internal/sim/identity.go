package sim

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	saslplain "github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kserve-broker/kserve/protocol"
)

// The super user of a secured cluster, as whom its helpers act.
const (
	Admin         = "admin"
	AdminPassword = "the admin's password"
)

// ClientAs returns a franz-go client that logs in as the user, and is closed with the test.
func (c *Cluster) ClientAs(user, password string, opts ...kgo.Opt) *kgo.Client {
	client := c.anonymousClient(append(opts, plainLogin(user, password))...)
	c.T.Cleanup(client.Close)
	return client
}

func plainLogin(user, password string) kgo.Opt {
	return kgo.SASL(saslplain.Auth{User: user, Pass: password}.AsMechanism())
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
