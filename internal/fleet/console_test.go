package fleet

import (
	"errors"
	"io/fs"
	"log/slog"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/console"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/vfs"
)

const tokenPath = "data/" + console.TokenFile

func TestWhenTheConsoleNeedsAToken(t *testing.T) {
	for name, tc := range map[string]struct {
		bound, given string
		protocol     config.Protocol
		made         bool
	}{
		"loopback":            {bound: "127.0.0.1:9080"},
		"loopback in IPv6":    {bound: "[::1]:9080"},
		"TLS alone":           {bound: "127.0.0.1:9080", protocol: config.Protocol{TLS: true}},
		"given":               {bound: "127.0.0.1:9080", given: "mine"},
		"given where needed":  {bound: "[::]:9080", given: "mine"},
		"all interfaces":      {bound: "[::]:9080", made: true},
		"another interface":   {bound: "192.0.2.1:9080", made: true},
		"SASL":                {bound: "127.0.0.1:9080", protocol: config.Protocol{SASL: true, Proves: true}, made: true},
		"client certificates": {bound: "127.0.0.1:9080", protocol: config.Protocol{TLS: true, Proves: true}, made: true},
	} {
		onOneMachine(t, func(t *testing.T, m *machine) {
			o := m.options(1, 0, "")
			o.HTTPToken, o.Config.Security.Protocols["OTHER"] = tc.given, tc.protocol
			m.check(m.disk.MkdirAll("data"))
			f := &Fleet{opts: o, logger: slog.New(slog.DiscardHandler)}
			m.check(f.startConsole(o))
			defer f.console.Close()
			f.httpAddr = tc.bound // the network in memory has no such addresses
			m.check(f.openConsole(o))

			kept, err := vfs.ReadFile(m.disk, tokenPath)
			if tc.made && (len(kept) < 26 || string(kept) != f.HTTPToken()+"\n") || !tc.made && (!errors.Is(err, fs.ErrNotExist) || f.HTTPToken() != tc.given) {
				t.Errorf("%s: the token is %q, and its file holds %q, %v", name, f.HTTPToken(), kept, err)
			}
		})
	}
}

func TestTheTokenIsKeptAndNeverLogged(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		tokenOfARun := func() string {
			f := m.run(1, 0)
			m.check(f.Close())
			return f.HTTPToken()
		}
		first := tokenOfARun()
		if second := tokenOfARun(); first == "" || second != first {
			t.Errorf("the token was %q, and then %q", first, second)
		}
		if log := m.logged(); strings.Contains(log, first) || !strings.Contains(log, tokenPath) {
			t.Errorf("the log is to have the token's path and not its value:\n%s", log)
		}

		m.check(vfs.WriteAtomic(m.disk, tokenPath, []byte("\ufeffedited \r\n")))
		if got := tokenOfARun(); got != "edited" {
			t.Errorf("the edited token is %q", got)
		}
		m.check(vfs.WriteAtomic(m.disk, tokenPath, []byte("\n")))
		m.refuses(m.options(1, 0, ""), "the HTTP token in "+tokenPath)
	})
}
