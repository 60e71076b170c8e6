//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
)

// stop checks that the signal ends the process cleanly, with nothing more on stdout.
func (p *process) stop(signal os.Signal) {
	p.t.Helper()
	must.NoError(p.t, p.cmd.Process.Signal(signal))
	if code, out := p.wait(); code != 0 || out != "" {
		p.t.Errorf("after %v, got code %d and stdout %q\n%s", signal, code, out, p.log)
	}
}

func connect(t *testing.T, addr string) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.AllowAutoTopicCreation(), kgo.RecordDeliveryTimeout(patience))
	must.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// produce writes one record to the topic t, and returns its offset.
func produce(t *testing.T, addr string) int64 {
	t.Helper()
	r, err := connect(t, addr).ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte("v")}).First()
	must.NoError(t, err)
	return r.Offset
}

func metadata(t *testing.T, addr string) kadm.Metadata {
	t.Helper()
	m, err := kadm.NewClient(connect(t, addr)).Metadata(t.Context())
	must.NoError(t, err)
	return m
}

// freeAddrs returns addresses for voters, which cannot take port 0.
func freeAddrs(t *testing.T, count int) (addrs []string) {
	for range count {
		l := occupy(t)
		defer l.Close()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs
}

func TestOneBrokerKeepsItsRecords(t *testing.T) {
	dir := t.TempDir()
	for i, run := range []struct {
		command string
		signal  os.Signal
	}{{"", syscall.SIGINT}, {"serve ", syscall.SIGTERM}} {
		p := launch(t, dir, run.command+"--listen 127.0.0.1:0 --http 127.0.0.1:0")
		if offset := produce(t, p.ready()[0]); offset != int64(i) {
			t.Errorf("run %d wrote at offset %d", i, offset)
		}
		if status, body := get(t, p.logs("url=")+"/readyz"); status != http.StatusOK {
			t.Errorf("/readyz: %d %s", status, body)
		}
		p.stop(run.signal)
	}
	for _, name := range []string{"identity", "clean-stop", "quorum", "t-0"} {
		_, err := os.Stat(filepath.Join(dir, "kserve-data", name))
		must.NoError(t, err)
	}
}

func TestThreeBrokers(t *testing.T) {
	dir := t.TempDir()
	p := launch(t, dir, anyPort+"--brokers 3 --set default.replication.factor=3")
	addrs := p.ready()
	produce(t, addrs[2])
	m := metadata(t, addrs[1])
	var listed []string
	for _, b := range m.Brokers {
		listed = append(listed, fmt.Sprintf("%s:%d", b.Host, b.Port))
	}
	if isr := m.Topics["t"].Partitions[0].ISR; !slices.Equal(listed, addrs) || len(isr) != 3 {
		t.Errorf("the ready line has %q, but the metadata %q and the ISR %v", addrs, listed, isr)
	}
	p.stop(syscall.SIGTERM)
	launch(t, dir, anyPort).fails(exitFailure, "start with --node-id 1 --brokers 3 --controllers 1")

	p = launch(t, dir, anyPort+"--brokers 4 --controllers 3")
	if offset := produce(t, p.ready()[3]); offset != 1 {
		t.Errorf("the grown cluster wrote at offset %d", offset)
	}
	p.stop(syscall.SIGINT)
}

func TestEphemeralLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	p := launch(t, dir, anyPort+"--ephemeral")
	produce(t, p.ready()[0])
	during, _ := filepath.Glob(filepath.Join(dir, "kserve-*", "t-0"))
	p.stop(syscall.SIGINT)
	if after, err := os.ReadDir(dir); err != nil || len(during) != 1 || len(after) != 0 {
		t.Errorf("while running: %q; afterwards: %v, %v", during, after, err)
	}
}

func TestSettingsReachTheBroker(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "server.properties", "num.partitions=2\nnum.io.threads=4\nnum.partitons=9\n")
	p := launch(t, dir, "KAFKA_NODE_ID=5 --config server.properties --http off --listen A://127.0.0.1:0,B://127.0.0.1:0 --advertise A://localhost:0 "+
		"--set listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT --set inter.broker.listener.name=B --set broker.rack=x=y")
	addr := p.ready()[0]
	p.logs(`server.properties:3: unknown setting "num.partitons" is ignored; the nearest is num.partitions`)
	p.logs("no effect in kserve: num.io.threads")
	produce(t, addr)
	m := metadata(t, addr)
	if b := m.Brokers[0]; b.NodeID != 5 || b.Host != "localhost" || *b.Rack != "x=y" || len(m.Topics["t"].Partitions) != 2 {
		t.Errorf("got %+v", m)
	}
}

func TestAClusterOfProcesses(t *testing.T) {
	quorum := freeAddrs(t, 3)
	voters := fmt.Sprintf("--voters 1@%s,2@%s,3@%s ", quorum[0], quorum[1], quorum[2])
	all := []*process{
		launch(t, t.TempDir(), voters+"--http off --node-id 1 --set process.roles=controller"),
		launch(t, t.TempDir(), voters+anyPort+"--node-id 2 --rack a"),
		launch(t, t.TempDir(), voters+anyPort+"--node-id 3 --rack b"),
	}
	if got := all[0].ready(); !slices.Equal(got, quorum[:1]) {
		t.Errorf("the controller is ready at %q, want its quorum address", got)
	}
	all[1].ready()
	all[2].ready()
	all = append(all, launch(t, t.TempDir(), voters+anyPort+"--node-id 4 --rack c"))
	addr := all[3].ready()[0]
	produce(t, addr)
	if got := metadata(t, addr).Brokers.NodeIDs(); !slices.Equal(got, []int32{2, 3, 4}) {
		t.Errorf("the brokers are %v", got)
	}
	for _, p := range slices.Backward(all) {
		p.stop(syscall.SIGTERM)
	}
}

func TestWaitingForTheQuorum(t *testing.T) {
	silent := occupy(t).Addr()
	p := launch(t, t.TempDir(), fmt.Sprintf("--listen 127.0.0.1:0 --http 127.0.0.1:0 --voters 1@%s,2@%s", freeAddrs(t, 1)[0], silent))
	p.logs("two voters, which cannot fail over")
	url := p.logs("url=")
	if status, _ := get(t, url+"/healthz"); status != http.StatusOK {
		t.Errorf("/healthz: %d", status)
	}
	if status, body := get(t, url+"/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "quorum") {
		t.Errorf("/readyz: %d %s", status, body)
	}
	p.stop(syscall.SIGINT)
}
