package fleet

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/web"
)

const tokenPath = "data/" + web.TokenFile

func TestWhichTokensAStartMakes(t *testing.T) {
	const both = "http-token metrics-token"
	for name, tc := range map[string]struct{ host, settings, api, metrics, made string }{
		"loopback":            {host: loopback},
		"loopback in IPv6":    {host: "::1"},
		"another interface":   {host: "192.0.2.1", made: both},
		"TLS alone":           {host: loopback, settings: "listeners=SSL://localhost:9092 ssl.auto=true", made: both},
		"one of several":      {host: loopback, settings: "controller.quorum.voters=2@localhost:19092", made: both},
		"the API's is given":  {host: loopback, api: "mine", made: "metrics-token"},
		"both are given":      {host: "192.0.2.1", api: "mine", metrics: "other"},
		"the other is given":  {host: "192.0.2.1", metrics: "other", made: "http-token"},
		"given on plain, too": {host: loopback, metrics: "other"},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := newMachine(t, memnet.New(), tc.host)
			o := m.options(0, 0, "listeners=localhost:9092 "+tc.settings)
			o.HTTPToken, o.MetricsToken = tc.api, tc.metrics
			f := m.start(o)
			made := slices.DeleteFunc(m.names(), func(name string) bool { return !strings.HasSuffix(name, "-token") })
			want := cmp.Or(tc.api, m.token(web.TokenFile))
			if strings.Join(made, " ") != tc.made || f.HTTPToken() != want {
				t.Errorf("%s: made %q, want %q; the token is %q, want %q", name, made, tc.made, f.HTTPToken(), want)
			}
		})
	}
}

// token returns the one in a file of the data directory, or "".
func (m *machine) token(file string) string {
	kept, _ := vfs.ReadFile(m.disk, "data/"+file) // a missing file has no token
	return strings.TrimSpace(string(kept))
}

func TestAMetricsTokenThatWouldOpenTheAPIIsRefused(t *testing.T) {
	onOneMachine(t, func(_ *testing.T, m *machine) {
		f := m.run(1, 0)
		m.check(f.Close())
		o := m.options(1, 0, "")
		o.MetricsToken = f.HTTPToken()
		m.refuses(o, "the metrics token is the same as the HTTP token")
		o.MetricsToken = "two words"
		m.refuses(o, "--metrics-token: a token must be one word")
	})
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
