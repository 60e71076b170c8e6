package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

// The first node has the settings of the server.properties that Kafka ships, in which it is its only bootstrap server.
func TestToolsFormatAddAndRemoveAController(t *testing.T) {
	c := caller{t, "tool"}
	var addrs, files, dirs []string
	for range 4 {
		port := occupy(t)
		addrs = append(addrs, port.Addr().String())
		must.NoError(t, port.Close())
	}
	for i := range 2 {
		dirs = append(dirs, t.TempDir())
		files = append(files, writeFile(t, fmt.Sprintf("node.id=%d\nprocess.roles=broker,controller\nlog.dirs=%s/data\n"+
			"listeners=PLAINTEXT://%s,CONTROLLER://%s\ncontroller.listener.names=CONTROLLER\ncontroller.quorum.bootstrap.servers=%s\n",
			i+1, filepath.ToSlash(dirs[i]), addrs[i], addrs[2+i], addrs[2])))
	}
	const format = "kafka-storage format -t q1Sh-9_ISia_zwGINzRvyQ -c "
	c.fails(format+files[1], "say how its cluster begins")
	c.fails(format+files[1]+" --standalone -N", "at most one of")
	c.fails(format+files[1]+" --initial-controllers 1@"+addrs[2], "lacks controller 2")
	c.fails(format+files[1]+" --initial-controllers 2@nowhere", "not ID@HOST:PORT")
	c.ok(format+files[0]+" --standalone", "^Formatting")
	c.ok(format+files[1]+" --no-initial-controllers", "^Formatting")

	quorum := "kafka-metadata-quorum --bootstrap-server " + addrs[1]
	add := quorum + " --command-config " + files[1] + " add-controller"
	c.fails(add, "start the controller first")
	for i, file := range files {
		launch(t, dirs[i], "tool kafka-server-start "+file).ready()
	}
	c.ok(add+" --dry-run", "^DRY RUN of adding controller 2 ")
	c.ok(add, `^Added controller 2 with directory id \S{22} and endpoints: CONTROLLER://`+addrs[3]+"\n$")
	c.fails(add, "DUPLICATE_VOTER")

	status := c.ok(quorum+" describe --status", `CurrentVoters: +\[\{"id": 1,.*\{"id": 2,`)
	remove := quorum + " remove-controller -i 1 -d " + regexp.MustCompile(`"directoryId": "(\S{22})"`).FindStringSubmatch(status)[1]
	c.fails(quorum+" remove-controller -i 1 -d short", "--controller-directory-id")
	c.ok(remove+" --unregister", "^Removed KRaft controller 1 .*\nUnregistered KRaft controller 1\n$")
	c.ok(quorum+" describe --status", `LeaderId: +2\n.*CurrentVoters: +\[\{"id": 2,[^{]*CurrentObservers: +\[\{"id": 1,`)
	c.fails("kafka-cluster unregister-controller --id 9 -b "+addrs[1], "CONTROLLER_ID_NOT_REGISTERED")
}
