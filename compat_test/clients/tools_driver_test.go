//go:build ecosystem

package clients_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A toolbox runs Kafka's tools against a cluster, all in one JVM.
type toolbox struct {
	t       *testing.T
	broker  string
	driver  *driver
	printed *transcript
}

func newToolbox(t *testing.T, c *rig.Cluster) *toolbox {
	t.Helper()
	printed := new(transcript)
	return &toolbox{t, c.Addrs()[0], startDriver(t, javaProgram("testdata/Tools.java"), printed), printed}
}

// A printout is what a tool printed, with each run of white space made one blank.
type printout struct {
	t             *testing.T
	command, text string
}

func (b *toolbox) run(tool kafka.Program, args string) printout {
	b.t.Helper()
	return b.runOffline(tool, "--bootstrap-server "+b.broker+" "+args)
}

func (b *toolbox) runOffline(tool kafka.Program, args string) printout {
	b.t.Helper()
	b.driver.do(string(tool), args)
	words := strings.Fields(strings.Join(b.printed.take(), " "))
	return printout{b.t, string(tool) + " " + args, strings.Join(words, " ")}
}

// is matches the whole printout.
func (p printout) is(pattern string) {
	p.t.Helper()
	p.has("^" + pattern + "$")
}

func (p printout) has(patterns ...string) {
	p.t.Helper()
	for _, pattern := range patterns {
		if !p.matches(pattern) {
			p.t.Errorf("%s printed\n%s\nwant a match for\n%s", p.command, p.text, pattern)
		}
	}
}

func (p printout) matches(pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(p.text)
}
