package storage_test

import (
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const (
	// awaitTakeover prints what health says, once that names the setting.
	awaitTakeover = `until { kserve health || true; } | grep storage.takeover; do sleep 0.1; done`
	// addToTier returns once the fixture's topic has more records, and only its last segment on disk.
	addToTier = `for n in 7 8 9; do echo $n | kserve produce tiered &>/dev/null; done
		until [ $(ls data/tiered-0/*.log | wc -l) = 1 ]; do sleep 0.1; done`
	readTiered = "kserve consume tiered --from-beginning --exit-at-end"
	sumOfTier  = "find tier -type f | sort | xargs cksum"
)

func shellWithFormat1(t *testing.T) *manual.Shell {
	archive, err := filepath.Abs("testdata/formats/1.tar.gz")
	must.NoError(t, err)
	shell := manual.NewShell(t)
	shell.Run("tar -xzf " + strconv.Quote(archive))
	return shell
}

func TestACopyDoesNotChangeTheTierUntilItTakesItOver(t *testing.T) {
	t.Parallel()
	shell := shellWithFormat1(t)
	node := shell.Serve(serveFixture)
	shell.Run(addToTier)
	must.NoError(t, node.Stop(rig.Context(t)))

	before := shell.Run("mv data original; cp -a original data; " + sumOfTier)
	node = shell.Serve(serveFixture)
	advice := shell.Run(awaitTakeover)
	manual.WantPrinted(t, advice, "Note: the tier is read-only: this cluster runs on copied or moved data directories")
	manual.WantPrinted(t, shell.Run(readTiered), `^1\n2\n3\n4\n5\n6\n7\n8\n9\n$`)
	shell.Run("for n in 10 11 12; do echo $n | kserve produce tiered; done")
	must.NoError(t, node.Stop(rig.Context(t)))
	if after := shell.Run(sumOfTier); after != before {
		t.Fatalf("the store had\n%s\nand has\n%s", before, after)
	}

	// Once the copy owns the tier it uploads, and a deletion reaches what it has inherited, of both formats.
	shell.Serve(serveFixture + " " + regexp.MustCompile(`--set \S+=\w+`).FindString(advice))
	shell.Run(addToTier + "; kserve topics delete tiered")
	shell.Run(`while [ -n "$(find tier -name '*.log' 2>/dev/null)" ]; do sleep 0.1; done`)
}

func TestACopyOfFormat1ThatIsBehindLeavesItsStoreAlone(t *testing.T) {
	t.Parallel()
	shell := shellWithFormat1(t)
	// The original has gone on to upload a segment whose records this directory lacks.
	before := shell.Run(`last=$(ls tier/*/*/0/*.log | tail -1); IFS=- read -r _ end rest <<<"$(basename "$last" .log)"
		for suffix in log index producers; do cp "${last%.log}.$suffix" "$(dirname "$last")/$end-00000000000000000099-$rest.$suffix"; done
		` + sumOfTier)
	for _, step := range []string{readTiered, "kserve topics delete tiered", "kserve topics list"} {
		node := shell.Serve(serveFixture)
		manual.WantPrinted(t, shell.Run(awaitTakeover), "behind its store, which holds the unknown segment .*-0+99-")
		shell.Run(step)
		must.NoError(t, node.Stop(rig.Context(t)))
	}
	if after := shell.Run(sumOfTier); after != before {
		t.Fatalf("the store had\n%s\nand has\n%s", before, after)
	}
}

func TestACopyOfFormat1ThatStartsFirstLeavesTheOriginalsStoreAlone(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere a copy can keep the time of creation")
	}
	for _, tool := range []string{"cp -a", "cp -r"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			startCopyOfFormat1First(t, tool)
		})
	}
}

func startCopyOfFormat1First(t *testing.T, tool string) {
	shell := shellWithFormat1(t)
	// The store counts as having been here all along, and the pause makes it older than the copies.
	before := shell.Run("touch tier; mv data original; sleep 0.1; " + tool + " original data; " + tool + " original second; " + sumOfTier)
	node := shell.Serve(serveFixture)
	manual.WantPrinted(t, shell.Run(readTiered), `^1\n2\n3\n4\n5\n6\n$`)
	must.NoError(t, node.Stop(rig.Context(t)))
	node = shell.Serve(serveFixture)
	manual.WantPrinted(t, shell.Run(awaitTakeover), "copied or moved data directory of format 1")
	shell.Run("kserve topics delete tiered")
	must.NoError(t, node.Stop(rig.Context(t)))
	if after := shell.Run(sumOfTier); after != before {
		t.Fatalf("the store had\n%s\nand has\n%s", before, after)
	}

	// A directory that was moved for good takes the tier over.
	shell.Run("rm -r data; mv second data")
	node = shell.Serve(serveFixture)
	advice := shell.Run(awaitTakeover)
	must.NoError(t, node.Stop(rig.Context(t)))
	shell.Serve(serveFixture + " " + regexp.MustCompile(`--set \S+=\w+`).FindString(advice))
	shell.Run(addToTier)
	manual.WantPrinted(t, shell.Run(readTiered), `^1\n2\n3\n4\n5\n6\n7\n8\n9\n$`)
}

func TestSalvageBringsBackATierOfFormat1(t *testing.T) {
	t.Parallel()
	shell := shellWithFormat1(t)
	shell.Run(`rm data/quorum/metadata.log
		kserve repair --data-dir data --salvage-metadata --set "remote.log.storage.url=file://$PWD/tier"`)
	shell.Serve(serveFixture)
	manual.WantPrinted(t, shell.Run(readTiered), `^1\n2\n3\n4\n5\n6\n$`)
}
