//go:build ecosystem

package clients_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/load"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// An operator gives the active controller's vote to a new node, under load and with no restart.
func TestKafkaToolsReplaceTheActiveController(t *testing.T) {
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined})
	producer := load.Start(t, c, raw.Topic{Replicas: []int32{1, 2, 3}, Configs: map[string]string{"min.insync.replicas": "2"}})
	expectTool(t, c, kafka.Features, "upgrade --feature kraft.version=1", "kraft.version was upgraded to 1")

	ports, err := c.ReservePorts(1)
	must.NoError(t, err)
	first, added := c.Node(1).Command, c.AddNode()
	_, bootstrap, _ := strings.Cut(strings.Split(first[slices.Index(first, "--voters")+1], ",")[0], "@")
	file := added.Dir + ".properties"
	must.NoError(t, os.WriteFile(file, fmt.Appendf(nil, "node.id=4\nprocess.roles=controller\nlog.dirs=%s\nlisteners=CONTROLLER://%s\n"+
		"controller.listener.names=CONTROLLER\ncontroller.quorum.bootstrap.servers=%s\n", added.Dir, ports[0], bootstrap), 0o600))
	added.Command, added.ReadyLine = []string{first[0], "--config", file, "--http", "off"}, "kserve ready: "+ports[0]
	must.NoError(t, added.Start())
	must.NoError(t, added.AwaitReadyLine(rig.Context(t)))
	expectTool(t, c, kafka.MetadataQuorum, "--command-config "+file+" add-controller", "Added controller 4 with directory id")

	old := clustertest.ControllerOf(t, c)
	status, err := kafka.MetadataQuorum.Run(rig.Context(t), "", "--bootstrap-server", c.Addrs()[0], "describe", "--status")
	must.NoError(t, err)
	directory := regexp.MustCompile(fmt.Sprintf(`"id": %d, "directoryId": "(\S+)"`, old.ID)).FindStringSubmatch(status)
	if directory == nil || !strings.Contains(status, `"endpoints": ["CONTROLLER://`+ports[0]) {
		t.Fatalf("the status is\n%s", status)
	}
	remove := fmt.Sprintf("remove-controller --controller-id %d --controller-directory-id=%s --unregister", old.ID, directory[1])
	expectTool(t, c, kafka.MetadataQuorum, remove, "Removed KRaft controller", "Unregistered KRaft controller")

	// Without these two, only the new vote makes a majority.
	producer.AwaitProgress(t)
	other, left := c.Node(old.ID%3+1), c.Node((old.ID+1)%3+1)
	old.Kill()
	other.Kill()
	clustertest.AwaitISR(t, clustertest.Dial(t, c, left.Addrs[0]), load.Topic, left.ID)
	must.NoError(t, old.Start())
	must.NoError(t, other.Start())
	producer.AwaitInSync(t)
	producer.Verify(t)
}
