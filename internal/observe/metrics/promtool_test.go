//go:build ecosystem

package metrics_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

func promtool(t *testing.T, dir, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s (from Debian's package prometheus): %v\n%s", strings.Join(args, " "), err, out)
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	promtool(t, ".", string(fullPage(t)), "check", "metrics")
}

func TestPromtoolAcceptsTheExamples(t *testing.T) {
	dir := t.TempDir()
	must.NoError(t, os.CopyFS(dir, os.DirFS(examples)))
	must.NoError(t, os.WriteFile(filepath.Join(dir, "metrics-token"), []byte("secret\n"), 0o600))
	promtool(t, dir, "", "check", "config", "prometheus.yml")
	promtool(t, dir, "", "check", "rules", "alerts.yml")
	promtool(t, dir, "", "test", "rules", "alerts_test.yml")

	cases := read(t, examples+"alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, examples+"alerts.yml"), -1) {
		if !strings.Contains(cases, "alertname: "+alert[1]+"\n") {
			t.Errorf("no case in alerts_test.yml makes %s fire", alert[1])
		}
	}
}

// promtool parses queries only as rules.
func TestPromtoolAcceptsTheQueriesOfTheDashboard(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must.NoError(t, json.Unmarshal([]byte(read(t, examples+"dashboard.json")), &dashboard))
	var rules []string
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules = append(rules, fmt.Sprintf("{record: panel%d_%d, expr: %q}", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")))
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	dir := t.TempDir()
	must.NoError(t, os.WriteFile(filepath.Join(dir, "rules.yml"), fmt.Appendf(nil, "groups: [{name: dashboard, rules: [%s]}]", strings.Join(rules, ", ")), 0o600))
	promtool(t, dir, "", "check", "rules", "rules.yml")
}
