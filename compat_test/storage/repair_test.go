package storage_test

import (
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestTheRepairsOfTheManual(t *testing.T) {
	t.Parallel()
	const (
		page    = "docs/operations.md"
		segment = "/orders-0/00000000000000000000.log"
		// Each of these records is a batch of 69 bytes.
		fill = "for n in 1 2 3; do echo $n | kserve produce orders; done"
	)
	check := manual.Blocks(t, page, "Checking a data directory", "sh")[0]
	replica, metadata := manual.Blocks(t, page, "A damaged replica", "sh"), manual.Blocks(t, page, "Damaged metadata", "sh")
	for name, tc := range map[string]struct {
		brokers        string
		damage, repair string
		flag, records  string
		refuses        bool
	}{
		"set aside": {"3", "truncate -s 100 data/broker2" + segment, replica[0], "--node 2 --set-aside=orders-0", "1\n2\n3\n", false},
		"cut":       {"1", "truncate -s 150 data" + segment, replica[1], "--cut=orders-0", "1\n2\n", false},
		"refetch":   {"3", "truncate -s 500 data/broker2/quorum/metadata.log", metadata[0], "--node 2 --refetch-metadata", "1\n2\n3\n", true},
		"salvage":   {"1", "truncate -s 200 data/quorum/metadata.log", metadata[1], "--salvage-metadata", "1\n2\n3\n", true},
		"rebuild":   {"3", "rm -r data/controller1001", metadata[2], "--node 1001 --rebuild-voter", "1\n2\n3\n", true},
	} {
		t.Run(name, func(t *testing.T) {
			shell, serve := manual.NewShell(t), "kserve --data-dir data --brokers "+tc.brokers
			node := shell.Serve(serve)
			shell.Run("kserve topics create orders --partitions 1 --replication-factor " + tc.brokers + "\n" + fill)
			if err := node.Stop(rig.Context(t)); err != nil {
				t.Fatal(err)
			}
			manual.WantPrinted(t, shell.Run(check), `no fault\n`)

			shell.Run(tc.damage)
			if tc.refuses {
				manual.WantPrinted(t, shell.Run(serve+" --listen 127.0.0.1:9092 --http 127.0.0.1:9080 || echo status $?"),
					"kserve repair --data-dir data.*\nstatus 1\n")
			}
			manual.WantPrinted(t, shell.Run(strings.TrimSpace(check)+" || echo status $?"), `(?s)data `+tc.flag+`\n  gives up: .*status 1\n`)
			shell.Run(tc.repair)
			manual.WantPrinted(t, shell.Run(strings.TrimSpace(check)+" --json"), `"faults":\[\]`)

			shell.Serve(serve)
			manual.WantPrinted(t, shell.Run("kserve consume orders --from-beginning --exit-at-end"), "^"+tc.records+"$")
		})
	}
}
