package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

// await runs a command until its output has the given text.
func (c caller) await(line, want string) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		out, _ := c.command(line).CombinedOutput()
		if strings.Contains(string(out), want) {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("%s prints %q, want %q", line, out, want)
		}
	}
}

func TestHealthNamesTheAwaitedBrokerAndACommandThatGoesOnWithoutIt(t *testing.T) {
	cluster := kservetest.New(t, kserve.Brokers(2), kserve.Listen("127.0.0.1:0"), kserve.Topic("orders", 1, 2))
	first, last := cluster.Broker(1), cluster.Broker(2)
	both := caller{t, fmt.Sprintf("-b %s -b %s", last.Addr(), first.Addr())}
	both.feed("copied\n", "produce orders")
	must.NoError(t, first.Stop())
	both.feed("given up\n", "produce orders")
	must.NoError(t, last.Kill())
	must.NoError(t, first.Restart())

	c := caller{t, "-b " + first.Addr()}
	c.await("health", "start broker 2")
	c.fails("health", "no leader for 1 partition: .* with kserve topics elect orders --unclean\n")
	c.fails("topics elect orders", "PREFERRED_LEADER_NOT_AVAILABLE")
	c.fails("topics elect orders --partition 1 --unclean", "has no partition 1")
	c.await("topics elect orders --unclean", "Elected a leader for 1 partition.")
	c.ok("health", "Healthy")
	c.ok("consume orders --from-beginning --exit-at-end", exactly("copied\n"))
	c.ok("topics elect --unclean --json", exactly("[]\n"))
}

func TestHealthAndElectPointToRepairWhenTheOnlyCopyIsDamaged(t *testing.T) {
	dir := t.TempDir()
	options := []kserve.Option{kserve.DataDir(dir), kserve.Listen("127.0.0.1:0")}
	cluster := kservetest.New(t, append(options, kserve.Topic("orders", 1, 1))...)
	caller{t, "-b " + cluster.Broker(1).Addr()}.feed("synced\n", "produce orders")
	must.NoError(t, cluster.Close())
	must.NoError(t, os.Truncate(filepath.Join(dir, "orders-0", "00000000000000000000.log"), 10))

	c := caller{t, "-b " + kservetest.New(t, options...).Broker(1).Addr()}
	c.await("health", "damaged replica; stop its broker and run kserve repair")
	c.fails("topics elect orders --unclean", "run kserve repair")
}

func TestHealthMentionsWhatIsSetAsideUntilItIsRemoved(t *testing.T) {
	dir := t.TempDir()
	options := []kserve.Option{kserve.DataDir(dir), kserve.Listen("127.0.0.1:0")}
	must.NoError(t, kservetest.New(t, options...).Close())
	must.NoError(t, os.Mkdir(filepath.Join(dir, "stray-0"), 0o700))

	c := caller{t, "-b " + kservetest.New(t, options...).Broker(1).Addr()}
	c.ok("health", "^Healthy.*\nNote: broker 1 has set aside 1 item in .*set-aside")
	must.NoError(t, os.Remove(filepath.Join(dir, "set-aside", "1", "stray-0")))
	c.ok("health", "^Healthy[^\n]*\n$")
}
