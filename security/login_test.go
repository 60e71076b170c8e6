package security_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/certs"
)

func secured(settings ...string) sim.Layout {
	return sim.Layout{Brokers: 1, Secured: true, Settings: append(settings, "sasl.user.alice=hunter2", "sasl.user.bob=swordfish")}
}

// caller is a raw connection to a broker.
type caller struct {
	t *testing.T
	net.Conn
	client *protocol.Client
}

func dial(t *testing.T, c *sim.Cluster) *caller {
	t.Helper()
	conn, err := c.Net.Host(sim.ClientHost).Dial(t.Context(), c.Node(1).Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return &caller{t, conn, protocol.NewClientOn(conn, "app")}
}

func (c *caller) do(req kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Hour)
	defer cancel()
	return c.client.Do(ctx, req)
}

func (c *caller) handshake(version int16, mechanism string, want *kerr.Error) *kmsg.SASLHandshakeResponse {
	c.t.Helper()
	resp, err := c.do(&kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism})
	if err != nil || kerr.TypedErrorForCode(resp.(*kmsg.SASLHandshakeResponse).ErrorCode) != want {
		c.t.Fatalf("handshake for %s: %+v, %v; want %v", mechanism, resp, err, want)
	}
	return resp.(*kmsg.SASLHandshakeResponse)
}

func (c *caller) authenticate(token string, want *kerr.Error) *kmsg.SASLAuthenticateResponse {
	c.t.Helper()
	resp, err := c.do(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)})
	if err != nil || kerr.TypedErrorForCode(resp.(*kmsg.SASLAuthenticateResponse).ErrorCode) != want {
		c.t.Fatalf("authenticating: %+v, %v; want %v", resp, err, want)
	}
	return resp.(*kmsg.SASLAuthenticateResponse)
}

const alice, bob = "\x00alice\x00hunter2", "\x00bob\x00swordfish"

func (c *caller) logIn(token string, want *kerr.Error) *kmsg.SASLAuthenticateResponse {
	c.t.Helper()
	c.handshake(1, "PLAIN", nil)
	return c.authenticate(token, want)
}

func (c *caller) wantServed(want bool) {
	c.t.Helper()
	if _, err := c.do(&kmsg.MetadataRequest{Version: 12}); (err == nil) != want {
		c.t.Fatalf("Metadata: %v; want it served: %v", err, want)
	}
}

// closedAfter returns how long the broker takes to close the connection.
func (c *caller) closedAfter() time.Duration {
	start := time.Now()
	_ = c.SetReadDeadline(start.Add(24 * time.Hour))
	_, _ = io.Copy(io.Discard, c)
	return time.Since(start).Round(time.Second)
}

func wantLogged(t *testing.T, c *sim.Cluster, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(c.History.String(), part) {
			t.Errorf("the log lacks %q", part)
		}
	}
}

func TestOnlyALoginOpensAConnection(t *testing.T) {
	sim.Run(t, secured(), func(t *testing.T, c *sim.Cluster) {
		early := dial(t, c)
		if _, err := early.do(&kmsg.ApiVersionsRequest{}); err != nil {
			t.Fatal(err)
		}
		early.wantServed(false)

		halfway := dial(t, c)
		halfway.handshake(1, "PLAIN", nil)
		halfway.wantServed(false)

		other := dial(t, c)
		if got := other.handshake(1, "GSSAPI", kerr.UnsupportedSaslMechanism).SupportedMechanisms; strings.Join(got, " ") != "PLAIN SCRAM-SHA-256 SCRAM-SHA-512" {
			t.Errorf("offered %v", got)
		}
		other.wantServed(false)

		wrong, start := dial(t, c), time.Now()
		wrong.logIn("\x00alice\x00letmein", kerr.SaslAuthenticationFailed)
		if waited := time.Since(start); waited < 100*time.Millisecond {
			t.Errorf("refused after only %v", waited)
		}
		wrong.wantServed(false)

		good := dial(t, c)
		if left := good.logIn(alice, nil).SessionLifetimeMillis; left != 0 {
			t.Errorf("the login lasts %d ms", left)
		}
		good.wantServed(true)
		good.handshake(1, "PLAIN", kerr.IllegalSaslState)
		good.authenticate(bob, kerr.IllegalSaslState)
		good.wantServed(true)

		wantLogged(t, c, "this listener requires SASL", `"GSSAPI" is not offered`, `client_id=app listener=SASL_PLAINTEXT cause=PLAIN as "alice"`)
		if log := c.History.String(); strings.Contains(log, "letmein") || strings.Contains(log, "hunter2") {
			t.Error("the log has a password")
		}
	})
}

func TestTokensGoBareAfterHandshakeZero(t *testing.T) {
	sim.Run(t, secured(), func(t *testing.T, c *sim.Cluster) {
		for token, good := range map[string]bool{alice: true, alice + "!": false, "": false, alice + strings.Repeat("x", 5000): false} {
			conn := dial(t, c)
			conn.handshake(0, "PLAIN", nil)
			if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...)); err != nil {
				t.Fatal(err)
			}
			var size [4]byte
			if _, err := io.ReadFull(conn, size[:]); (err == nil) != good || size != [4]byte{} {
				t.Errorf("%.20q: answered with the size %v, %v", token, size, err)
			}
			conn.wantServed(good)
		}
	})
}

func TestALoginExpiresUnlessItIsRenewed(t *testing.T) {
	sim.Run(t, secured("connections.max.reauth.ms=60000"), func(t *testing.T, c *sim.Cluster) {
		late, renewing, turncoat := dial(t, c), dial(t, c), dial(t, c)
		for _, conn := range []*caller{late, renewing, turncoat} {
			if left := conn.logIn(alice, nil).SessionLifetimeMillis; left != 60_000 {
				t.Errorf("the login lasts %d ms", left)
			}
		}
		time.Sleep(59 * time.Second)
		late.wantServed(true)
		time.Sleep(time.Second)
		late.wantServed(false)

		renewing.logIn(alice, nil)
		renewing.wantServed(true)
		renewing.handshake(1, "PLAIN", kerr.IllegalSaslState) // too soon

		turncoat.logIn(bob, kerr.SaslAuthenticationFailed)
		turncoat.wantServed(false)

		client := c.ClientAs("alice", "hunter2")
		for range 10 {
			if err := client.Ping(t.Context()); err != nil {
				t.Fatal(err)
			}
			time.Sleep(15 * time.Second)
		}
		if n := strings.Count(c.History.String(), "has expired"); n != 1 {
			t.Errorf("%d logins expired; franz-go renews its own", n)
		}
	})
}

func TestAListenerWithoutSASLSaysSo(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 1}, func(t *testing.T, c *sim.Cluster) {
		conn := dial(t, c)
		conn.handshake(1, "PLAIN", kerr.IllegalSaslState)
		conn.handshake(1, "KSERVE-NODE", kerr.IllegalSaslState)
		conn.wantServed(true)
		wantLogged(t, c, "this listener has no SASL")
	})
}

func TestPlaintextOnATLSPortIsExplained(t *testing.T) {
	made, err := certs.Auto(vfs.NewMem(), "/tls", nil)
	if err != nil {
		t.Fatal(err)
	}
	layout := sim.Layout{Brokers: 1, Settings: []string{
		"listeners=SSL://n1:9092", secret, "controller.listener.names=C", "ssl.keystore.type=PEM", "ssl.keystore.key=" + made.Key, "ssl.keystore.certificate.chain=" + made.Chain,
	}}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		dial(t, c).wantServed(false)
		time.Sleep(time.Second)
		wantLogged(t, c, "does not speak TLS, but this listener requires it: set its security.protocol")
	})
}

func TestSilentConnectionsAreClosed(t *testing.T) {
	sim.Run(t, secured("connections.max.idle.ms=120000"), func(t *testing.T, c *sim.Cluster) {
		if got := dial(t, c).closedAfter(); got != 30*time.Second {
			t.Errorf("a stranger stayed for %v", got)
		}
		chatty, start := dial(t, c), time.Now()
		for err := error(nil); err == nil && time.Since(start) < time.Hour; time.Sleep(time.Second) {
			_, err = chatty.do(&kmsg.ApiVersionsRequest{})
		}
		if stayed := time.Since(start); stayed > 32*time.Second {
			t.Errorf("a stranger who kept asking stayed for %v", stayed)
		}

		c.CreateTopic("t", []int32{1})
		user := dial(t, c)
		user.logIn(alice, nil)
		time.Sleep(119 * time.Second)
		if _, err := user.do(sim.FetchRequest("t", 0, 5*time.Minute)); err != nil {
			t.Errorf("a fetch that waits counted as idle: %v", err)
		}
		time.Sleep(100 * time.Second)
		user.wantServed(true)
		if got := user.closedAfter(); got != 2*time.Minute {
			t.Errorf("an idle user stayed for %v", got)
		}
	})
}
