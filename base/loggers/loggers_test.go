package loggers_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/loggers"
)

func TestALevelOverridesTheHandlersInBothDirections(t *testing.T) {
	const base = "github.com/kserve-broker/kserve/base"
	for name, tc := range map[string]struct {
		levels map[string]string
		want   string // the least level that this package then logs
	}{
		"none":                  {nil, "INFO"},
		"its own, lower":        {map[string]string{"a.b": "DEBUG"}, "DEBUG"},
		"its own, higher":       {map[string]string{"a.b": "ERROR", "root": "DEBUG"}, "ERROR"},
		"its parent's":          {map[string]string{"a": "WARN", "root": "DEBUG"}, "WARN"},
		"the root's":            {map[string]string{"root": "DEBUG"}, "DEBUG"},
		"a similar package's":   {map[string]string{"c": "DEBUG"}, "INFO"},
		"above all that's used": {map[string]string{"a": "FATAL"}, "FATAL"},
	} {
		var out strings.Builder
		set := loggers.New(slog.NewTextHandler(&out, nil), map[string]string{base: "a", base + "/loggers_test": "a.b", base + "/loggers_t": "c"})
		logger := set.Logger().With("node", 1)
		for of, text := range tc.levels {
			level, _ := loggers.ParseLevel(text)
			set.SetLevel(of, level)
		}
		logger.Debug("DEBUG")
		logger.Info("INFO")
		logger.Warn("WARN")
		logger.Error("ERROR")
		_, first, _ := strings.Cut(out.String()+"msg=FATAL ", "msg=")
		if described := loggers.LevelName(set.Level("a.b")); !strings.HasPrefix(first, tc.want+" ") || described != tc.want {
			t.Errorf("%s: the level is %s, want %s, and the log has:\n%s", name, described, tc.want, &out)
		}
	}
}
