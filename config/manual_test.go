package config

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualIsCurrent(t *testing.T) {
	stored, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	unix := strings.NewReplacer("\r\n", "\n") // a checkout on Windows may change the line ends
	if unix.Replace(string(stored)) != unix.Replace(Manual()) {
		t.Error("docs/configuration.md is stale: run go generate ./config")
	}
}

func TestTheManualSaysWhichSettingsHaveAnEffect(t *testing.T) {
	tables, idle, _ := strings.Cut(Manual(), "## Settings that have no effect")
	expect := func(s *setting) {
		switch inTable := strings.Contains(tables, "\n| "+code(s.name)+" |"); {
		case s.hasEffect() && (!inTable || s.doc == ""):
			t.Errorf("%s has an effect, but is not explained", s.name)
		case !inTable && !strings.Contains(idle, code(s.name)):
			t.Errorf("%s is missing", s.name)
		}
	}
	for _, name := range brokerNames() {
		expect(plainSetting(name))
	}
	for _, s := range settings().topic {
		expect(s)
	}
}

func TestNoForeignLineIsShadowedByARow(t *testing.T) {
	for line := range strings.Lines(foreignText) {
		name, _, _ := strings.Cut(strings.Fields(line)[2], "=")
		if settings().broker[name] != nil {
			t.Errorf("%s has a row of its own: delete its line from foreign.txt", name)
		}
	}
}
