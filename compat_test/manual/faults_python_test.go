//go:build ecosystem

package manual_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/compat_test/internal/script"
)

func TestALostReplyMakesADuplicateOnlyWithoutIdempotence(t *testing.T) {
	t.Parallel()
	const page, section = "docs/faults.md", "A lost reply, from Python"
	shell, program := manual.NewShell(t), filepath.Join(t.TempDir(), "lost_reply.py")
	shell.Serve(manual.AllBlocks(t, page, "sh")[0])
	must.NoError(t, os.WriteFile(program, []byte(shell.Localize(manual.Blocks(t, page, section, "python")[0])), 0o600))
	got, err := script.Python(program).Run(rig.Context(t))
	must.NoError(t, err)
	const want = "idempotent=False: copies=2\nidempotent=True: copies=1\n"
	if shown := manual.Blocks(t, page, section, "text")[0]; got != want || shown != want {
		t.Errorf("the example prints:\n%sthe page shows:\n%swant:\n%s", got, shown, want)
	}
	manual.WantPrinted(t, shell.Run("kserve fault list"), "no fault is in force") // both replies were lost
}
