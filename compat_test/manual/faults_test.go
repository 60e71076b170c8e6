package manual_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// awaitPrinted repeats a block until a command that follows the trace has printed the pattern.
func awaitPrinted(t *testing.T, shell *manual.Shell, block string, follower *rig.Node, pattern string) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		shell.Run(block)
		log, err := follower.Log()
		if err == nil && !regexp.MustCompile(pattern).MatchString(log) {
			return fmt.Errorf("got:\n%s\nwant: %s", log, pattern)
		}
		return err
	})
}

func TestTheFaultsPage(t *testing.T) {
	t.Parallel()
	blocks, shell := manual.ShellBlocks(t, "docs/faults.md", 5), manual.NewShell(t)
	shell.Serve(blocks[0])
	manual.WantPrinted(t, shell.Run(blocks[1]), `^broker 2 leads orders-0\n(fault 1: kill 2\n){2}all faults are healed\n$`)
	manual.WantPrinted(t, shell.Run(blocks[2]), `^(fault 2: error NOT_ENOUGH_REPLICAS --api Produce --topic orders --times 3 \(on brokers 1, 2, 3\)
fault 3: delay 2s --api Fetch --client-id billing \(on brokers 1, 2, 3\)
fault 4: drop --api OffsetCommit --after --times 1 \(on brokers 1, 2, 3\)
){2}the cluster is back at its seed\n$`)

	const produce = "echo hello | kserve produce orders"
	command, curl := shell.Follow(blocks[3]), shell.Follow(blocks[4])
	awaitPrinted(t, shell, produce, command, `(?m)^[\d:.]{12} broker=\d client=\S+ Produce v\d+ topics=orders [\d.]+ms$`)
	awaitPrinted(t, shell, produce, curl, `(?m)^{"time":.*"api":"Produce".*}$`)
}

func TestTheHTTPPage(t *testing.T) {
	t.Parallel()
	blocks, open, guarded := manual.ShellBlocks(t, "docs/http.md", 5), manual.NewShell(t), manual.NewShell(t)
	open.Serve(blocks[0])
	manual.WantPrinted(t, open.Run(blocks[1]), `"offset":0}\n{"records":\[{"partition":0,"offset":0,.*"text":"paid"`)
	manual.WantPrinted(t, open.Run(blocks[2]), `^{"id":1,"kind":"kill","broker":2}\n{"faults":\[{"id":1,"kind":"kill","broker":2}]}\n$`)

	guarded.Serve(blocks[3])
	manual.WantPrinted(t, guarded.Run(blocks[4]), `^{"faults":\[]}\nno fault is in force\n$`)
	manual.WantPrinted(t, guarded.Run("cd ..; ! kserve fault list"), `needs a token.*--token`)
	manual.WantPrinted(t, guarded.Run("! kserve fault list --token wrong"), `the token is not this server's`)
	manual.WantPrinted(t, guarded.Run("export KSERVE_HTTP_TOKEN=$(cat kserve-data/http-token); cd ..; kserve fault list --json"), `^{"faults":\[]}\n$`)
}

func TestTheFaultCommands(t *testing.T) {
	t.Parallel()
	shell := manual.NewShell(t)
	manual.WantPrinted(t, shell.Run("! kserve fault list"), `^kserve: no kserve answers HTTP at 127.*--http\n$`)
	shell.Serve("kserve --brokers 3 --topic orders:1:3")
	for _, step := range [][2]string{
		{"kserve fault hold 1", `^fault 1: hold 1\n$`},
		{"kserve fault cut 1 2 3 --json", `^{"id":2,"kind":"cut","broker":1,"from":\[2,3]}\n$`},
		{"kserve fault cut-clients 1", `^fault 3: cut-clients 1\n$`},
		{"kserve fault fill-disk 2", `^fault 4: fill-disk 2\n$`},
		{"kserve fault error 6 --broker 3 --client-id $'a\\e[2J'", `^fault 5: error NOT_LEADER_OR_FOLLOWER --broker 3 --client-id "a\\x1b\[2J"\n$`},
		{"! kserve fault heal 4 99 1 2 3 5", `^(fault \d is healed\n){5}kserve: no fault 99 is in force`},
		{"kserve fault pause 3; kserve fault heal --json", `^fault 6: pause 3\n{"done":"all faults are healed"}\n$`},
		{"kserve fault stop 3; kserve fault restart 3; kserve fault list", `^fault 7: stop 3\nnode 3 has restarted\nno fault is in force\n$`},
		{"! kserve fault kill 9", `^kserve: there is no node 9`},
		{"! kserve fault delay soon", `"soon" is no duration`},
		{"! kserve fault move-leader a/b 0 1", `^kserve: there is no topic "a/b"`},
		{"! kserve trace --api Prodce", `^kserve: .*"Prodce"`},
		{"! kserve reset --http 127.0.0.1:9092", `not its Kafka address`},
		{"kserve fault drop --help", `Examples:\s+kserve fault drop --api Produce`},
	} {
		manual.WantPrinted(t, shell.Run(step[0]), step[1])
	}
}
