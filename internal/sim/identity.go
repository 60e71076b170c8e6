package sim

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// Login returns a connection to the broker on which a user has logged in with PLAIN. It is closed
// with the test.
func (m *Machine) Login(user, password string) (*protocol.Client, error) {
	client := protocol.NewClient(m.cluster.Net.Host(ClientHost), m.Addr(), "sim")
	m.cluster.T.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if _, err := client.Do(ctx, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}); err != nil {
		return nil, err
	}
	resp, err := client.Do(ctx, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00" + user + "\x00" + password)})
	if err != nil {
		return nil, err
	}
	return client, kerr.ErrorForCode(resp.(*kmsg.SASLAuthenticateResponse).ErrorCode)
}
