package main

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

// serving starts a kserve in dir, and returns it with the addresses of its first broker and of its HTTP API.
func serving(t *testing.T, dir, flags string) (p *process, broker, api string) {
	t.Helper()
	p = launch(t, dir, "--listen 127.0.0.1:0 --http 127.0.0.1:0 "+flags)
	broker = p.ready()[0]
	return p, broker, p.logs("url=http://")
}

func TestCommandsRefuseAnotherClusterEvenACopy(t *testing.T) {
	dir, copied, plain := t.TempDir(), t.TempDir(), caller{t, ""}
	p, _, _ := serving(t, dir, "--topic orders")
	must.NoError(t, p.cmd.Process.Kill())
	p.wait()
	must.NoError(t, os.CopyFS(filepath.Join(copied, "kserve-data"), os.DirFS(filepath.Join(dir, "kserve-data"))))
	_, broker, api := serving(t, dir, "")
	_, other, _ := serving(t, copied, "--tls auto --user alice:secret")
	_, open, _ := serving(t, t.TempDir(), "--ephemeral")

	for _, line := range []string{"reset --force", "fault kill 1", "fault list", "trace", "advertise h:1", "ready"} {
		plain.fails(line+" -b "+other+" --http "+api, "belong to different clusters.*--http")
	}
	plain.fails("backup "+t.TempDir()+" -b "+open+" --http "+api, "belong to different clusters")
	byVariable := plain.command("reset --force --http " + api)
	byVariable.Env = append(byVariable.Env, "KSERVE_BOOTSTRAP_SERVER="+other)
	if out, err := byVariable.CombinedOutput(); err == nil || !strings.Contains(string(out), "different clusters") {
		t.Errorf("with the variable: %v: %s", err, out)
	}
	silent := occupy(t)
	must.NoError(t, silent.Close())
	plain.fails("reset --force -b "+silent.Addr().String()+" --http "+api,
		"nothing shows that the broker.*give --http "+api+` --bootstrap-server ""`)

	own := " -b " + broker + " --http " + api
	plain.fails("reset"+own, "before this start.*--force")
	plain.ok("topics list -b "+broker, "orders")
	plain.ok("fault drop --times 1"+own, "fault 1")
	plain.ok("fault list"+own, "fault 1") // the check has not used the rule up
	plain.ok("fault kill 1"+own, "fault 2")
	plain.ok("fault heal"+own, "healed")
	plain.ok("reset --force"+own, "back at its seed")
	plain.fails("topics describe orders -b "+broker, "does not exist")
	plain.ok("reset"+own, "back at its seed")
}

func TestAnyProcessOfAClusterKnowsItsBrokers(t *testing.T) {
	quorum := freeAddrs(t, 1)[0]
	_, _, api := serving(t, t.TempDir(), "--node-id 1 --voters 1@"+quorum)
	_, broker, _ := serving(t, t.TempDir(), "--node-id 2 --voters 1@"+quorum+" --advertise elsewhere.invalid:1 --set process.roles=broker")
	caller{t, ""}.ok("fault list -b "+broker+" --http "+api, "no fault")
}

func TestATraceOfErrorsPrintsOnlyWhatFailed(t *testing.T) {
	cluster := kservetest.New(t, kserve.Listen("127.0.0.1:0"), kserve.HTTP("127.0.0.1:0"), kserve.Topic("orders", 1, 1))
	trace := caller{t, ""}.command("trace --errors --api CreateTopics --http " + cluster.HTTPAddr())
	output, err := trace.StdoutPipe()
	must.NoError(t, err)
	trace.Stderr = trace.Stdout
	must.NoError(t, trace.Start())
	defer func() {
		_ = trace.Process.Kill() // It fails only if the trace has ended already.
		_ = trace.Wait()
	}()
	lines := bufio.NewScanner(output)
	expectLine := func(want string) {
		t.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), want) {
			t.Fatalf("the trace prints %q, want %q", lines.Text(), want)
		}
	}

	expectLine("tracing")
	c := caller{t, "-b " + cluster.Broker(1).Addr()}
	c.ok("topics create new", "")
	c.fails("topics create orders", "exists")
	expectLine("errors=TOPIC_ALREADY_EXISTS")
}
