package fault

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/must"
)

func TestWhichPathsAFaultSilences(t *testing.T) {
	paths := []path{
		{node: 1, peer: outsider, inbound: true},
		{node: 1, peer: outsider},
		{node: 1, peer: 2},
		{node: 1, peer: 2, follower: true},
		{node: 1, peer: 3, inbound: true},
		{node: 2, peer: 1, follower: true},
		{node: 2, peer: 3},
	}
	for _, tc := range []struct {
		fault Fault
		want  string // an x for each silent path
	}{
		{Fault{Kind: Pause}, "xxxxx.."},
		{Fault{Kind: CutClients}, "x......"},
		{Fault{Kind: Hold}, "...x..."},
		{Fault{Kind: Cut}, "..xxxx."},
		{Fault{Kind: Cut, From: []int32{2}}, "..xx.x."},
		{Fault{Kind: FillDisk}, "......."},
	} {
		tc.fault.Broker = new(int32(1))
		for i, p := range paths {
			if got := tc.fault.silences(p); got != (tc.want[i] == 'x') {
				t.Errorf("%s from %v: %+v is silent: %t", tc.fault.Kind, tc.fault.From, p, got)
			}
		}
	}
}

// withClient connects a client to node 1.
func withClient(t *testing.T, story func(t *testing.T, b *Network, v *View, node, client net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		host, b := memnet.New().Host("h"), new(Network)
		l, err := host.Listen("h:1")
		must.NoError(t, err)
		v := b.View(1, host)
		l = v.Adopt(l)
		client, err := host.Dial(t.Context(), "h:1")
		must.NoError(t, err)
		node, err := l.Accept()
		must.NoError(t, err)
		story(t, b, v, node, client)
		b.Sever(v)
		if len(b.conns)+len(b.unpaired)+v.lingering != 0 {
			t.Errorf("the network keeps %v and %v, and %d linger", b.conns, b.unpaired, v.lingering)
		}
	})
}

func pause(b *Network) { b.Set([]Fault{{Kind: Pause, Broker: new(int32(1))}}) }

func TestAPauseCatchesAReadUnderWayAndLosesNoByte(t *testing.T) {
	withClient(t, func(t *testing.T, b *Network, _ *View, node, client net.Conn) {
		read := make(chan error, 1)
		go func() {
			_, err := node.Read(make([]byte, 3))
			read <- err
		}()
		synctest.Wait()
		pause(b)
		_, err := client.Write([]byte("hello"))
		must.NoError(t, errors.Join(err, client.Close()))
		synctest.Wait()
		must.NoError(t, node.SetDeadline(time.Now().Add(time.Second)))
		if err := <-read; !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the read gives %v, want a timeout", err)
		}
		must.NoError(t, node.SetDeadline(time.Time{}))
		b.Set(nil)
		if got, err := io.ReadAll(node); string(got) != "hello" || err != nil {
			t.Errorf("after the pause, read %q and %v", got, err)
		}
	})
}

func TestAPauseHoldsBackAClose(t *testing.T) {
	withClient(t, func(t *testing.T, b *Network, _ *View, node, client net.Conn) {
		pause(b)
		time.AfterFunc(time.Second, func() { node.Close() })
		if _, err := node.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
			t.Errorf("the write gives %v", err)
		}
		began := time.Now()
		time.AfterFunc(time.Minute, func() { b.Set(nil) })
		if _, err := client.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || time.Since(began) != time.Minute {
			t.Errorf("the client sees %v after %v, want the end after a minute", err, time.Since(began))
		}
	})
}

func TestSeveringResets(t *testing.T) {
	withClient(t, func(t *testing.T, b *Network, v *View, _, client net.Conn) {
		b.Sever(v)
		if _, err := client.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("the client sees %v", err)
		}
		if _, err := v.Dial(t.Context(), "h:2"); !errors.Is(err, net.ErrClosed) {
			t.Errorf("a dial gives %v", err)
		}
	})
}
