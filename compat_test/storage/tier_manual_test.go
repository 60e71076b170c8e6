package storage_test

import (
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/manual"
)

func TestTheTieredStorageExample(t *testing.T) {
	t.Parallel()
	blocks, shell := manual.ShellBlocks(t, "docs/tiered-storage.md", 2), manual.NewShell(t)
	shell.Serve(blocks[0])
	manual.WantPrinted(t, shell.Run(blocks[1]), `0{20}-0{16}1000-0-\d+\.index\n1\n2\n3\n`)
}
