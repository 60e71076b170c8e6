package cli

import (
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/internal/admin"
)

func TestABrokerThatHangsUpIsNotTakenForDown(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.(*net.TCPConn).SetLinger(0) // Without the reset it is still a hang-up.
			conn.Close()
		}
	}()
	client, err := kgo.NewClient(kgo.SeedBrokers(l.Addr().String()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, want := range []string{"limit on connections", "start it"} {
		err := ping(t.Context(), client.SeedBrokers()[0])
		if got := pingProblem(admin.Broker{}, err); !strings.Contains(got, want) {
			t.Errorf("%v: got %q, want %q", err, got, want)
		}
		l.Close()
	}
}
