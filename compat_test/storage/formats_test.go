package storage_test

import (
	"flag"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

var newFixture = flag.String("write-fixture", "", "add an archive of this name, such as 2.tar.gz, to testdata/formats; never replace one")

// serveFixture keeps whatever would expire, however old the archive gets.
const serveFixture = `kserve --data-dir data --set "remote.log.storage.url=file://$PWD/tier" --set remote.log.manager.task.interval.ms=100 ` +
	`--set log.retention.ms=-1 --set offsets.retention.minutes=2000000000 --set offsets.topic.num.partitions=1 --set transaction.state.log.num.partitions=1`

// TestWhatEarlierVersionsStoredStillOpens takes archives that each hold a data directory, its tier and its backup.
func TestWhatEarlierVersionsStoredStillOpens(t *testing.T) {
	t.Parallel()
	dir, err := filepath.Abs("testdata/formats")
	must.NoError(t, err)
	if *newFixture != "" {
		writeFixture(t, filepath.Join(dir, *newFixture))
	}
	archives, err := filepath.Glob(filepath.Join(dir, "*.tar.gz"))
	if len(archives) == 0 {
		t.Fatalf("%s has no archive: %v", dir, err)
	}
	for _, archive := range archives {
		for _, prepare := range []string{"true", "rm -r data tier; kserve restore backup --data-dir data --allow-expired"} {
			shell := manual.NewShell(t)
			shell.Run("tar -xzf " + strconv.Quote(archive) + "; " + prepare)
			shell.Serve(serveFixture)
			for _, step := range [][2]string{
				{"kserve consume tiered --from-beginning --exit-at-end", `^1\n2\n3\n4\n5\n6\n$`},
				{"kserve consume tiered --group readers --max-messages 1", `^3\n$`},
				{"kserve topics describe tiered", `internal.segment.bytes`},
				{"echo new | kserve produce ledger &>/dev/null; kserve consume ledger --from-beginning --exit-at-end --read-committed", `^kept\nnew\n$`},
			} {
				manual.WantPrinted(t, shell.Run(step[0]), step[1])
			}
		}
	}
}

func writeFixture(t *testing.T, archive string) {
	shell, ctx := manual.NewShell(t), rig.Context(t)
	node := shell.Serve(serveFixture)
	shell.Run(`kserve topics create tiered --config remote.storage.enable=true --config internal.segment.bytes=150 --config local.retention.bytes=1
		kserve topics create ledger --config internal.segment.bytes=160`)
	// A crash leaves the kind of an election in each partition's record.
	node.Kill()
	node = shell.Serve(serveFixture)
	shell.Run(`for n in $(seq 6); do echo $n | kserve produce tiered; done
		kserve consume tiered --group readers --from-beginning --max-messages 2
		until [ $(ls data/tiered-0/*.log | wc -l) = 1 ]; do sleep 0.1; done`)
	client, err := kgo.NewClient(kgo.SeedBrokers(shell.Localize("127.0.0.1:9092")), kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("ledger"))
	must.NoError(t, err)
	defer client.Close()
	for _, value := range []string{"aborted", "kept"} {
		must.NoError(t, client.BeginTransaction())
		must.NoError(t, client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
		must.NoError(t, client.EndTransaction(ctx, value == "kept"))
	}
	shell.Run("kserve backup backup")
	must.NoError(t, node.Stop(ctx))
	shell.Run("set -o noclobber; tar -cz --owner=0 --group=0 --numeric-owner data tier backup >" + strconv.Quote(archive))
}
