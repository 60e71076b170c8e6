package security_test

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security"
	"github.com/kserve-broker/kserve/security/certs"
)

type dialFunc func(ctx context.Context, addr string) (net.Conn, error)

func (f dialFunc) Dial(ctx context.Context, addr string) (net.Conn, error) { return f(ctx, addr) }

func load(t *testing.T, settings ...string) *config.Node {
	t.Helper()
	var values []source.Value
	for _, pair := range settings {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, source.Value{Name: name, Text: text})
	}
	cfg, _, err := security.Load(values)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestTheSecretNeedsNoNameButOpensOnlyTheNodesListener(t *testing.T) {
	cfg := load(t,
		"listeners=IN://127.0.0.1:1,OUT://127.0.0.1:2", "listener.security.protocol.map=IN:SSL,OUT:SSL", "inter.broker.listener.name=IN",
		"ssl.auto=true", "ssl.client.auth=required", "listener.name.in.ssl.principal.mapping.rules=RULE:^CN=(.*),OU=apps$/$1/")
	cfg.Security.AutoPEM = must.Value(certs.Auto(vfs.OS(), t.TempDir(), nil))
	tcp := dialFunc(func(ctx context.Context, addr string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	})
	guard := must.Value(security.New(security.Options{Config: cfg, Image: metadata.Empty, Dialer: tcp, Logger: slog.New(slog.DiscardHandler)}))

	mux, log := protocol.NewMux(protocol.APIs()), new(strings.Builder)
	protocol.RouteLogin(mux)
	protocol.Route(mux, func(_ context.Context, c *protocol.Call, _ *kmsg.MetadataRequest) protocol.Reply {
		return protocol.Reply{Body: &kmsg.MetadataResponse{ClusterID: new(c.Principal)}}
	})
	server := protocol.NewServer(protocol.ServerOptions{Mux: mux, Logger: slog.New(slog.NewTextHandler(log, nil))})
	addrs := map[string]string{}
	for _, name := range []string{"IN", "OUT"} {
		l := must.Value(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
		addrs[name] = l.Addr().String()
		server.Serve(name, l, guard.Listener(name))
	}

	pair := must.Value(tls.X509KeyPair([]byte(cfg.Security.AutoPEM.Chain), []byte(cfg.Security.AutoPEM.Key)))
	withoutSecret := dialFunc(func(ctx context.Context, addr string) (net.Conn, error) {
		return (&tls.Dialer{Config: &tls.Config{Certificates: []tls.Certificate{pair}, InsecureSkipVerify: true}}).DialContext(ctx, "tcp", addr)
	})
	for _, tc := range []struct {
		dialer         protocol.Dialer
		listener, want string
	}{
		{guard.BrokerDialer(), "IN", "Node:kserve"},
		{guard.BrokerDialer(), "OUT", "refused"},
		{withoutSecret, "IN", "refused"},
		{withoutSecret, "OUT", "User:CN=kserve"},
	} {
		client, got := protocol.NewClient(tc.dialer, addrs[tc.listener], "c"), "refused"
		if resp, err := client.Do(t.Context(), &kmsg.MetadataRequest{Version: 12}); err == nil {
			got = *resp.(*kmsg.MetadataResponse).ClusterID
		}
		client.Close()
		if got != tc.want {
			t.Errorf("on %s: got %s, want %s", tc.listener, got, tc.want)
		}
	}
	server.Close()
	if !strings.Contains(log.String(), "ssl.principal.mapping.rules") {
		t.Errorf("the log does not say why the certificate was refused:\n%s", log)
	}
}

func TestAnonymousNeedsClusterActionOnAnOpenQuorumListener(t *testing.T) {
	for settings, want := range map[string]bool{
		"super.users=User:admin": true,
		authorizer:               false,
		authorizer + " super.users=User:ANONYMOUS": true,
		authorizer + " " + openWithoutACLs:         true,
	} {
		cfg := load(t, strings.Fields("node.id=1 controller.quorum.voters=1@localhost:1 "+settings)...)
		guard := must.Value(security.New(security.Options{Config: cfg, Image: metadata.Empty, Logger: slog.New(slog.DiscardHandler)}))
		socket, _ := net.Pipe()
		stream, standing := guard.AdmitNode(t.Context(), socket)
		if got := stream != nil && (standing == nil || standing() == nil); got != want {
			t.Errorf("%s: admitted %v, want %v", settings, got, want)
		}
	}
}
