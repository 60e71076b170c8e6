package config

import (
	"os"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

func TestAnAddressIsAutomaticOnlyWhereNobodyChoseOne(t *testing.T) {
	machine, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	const voters = " controller.quorum.voters=1@a:19092"
	for settings, want := range map[string]Listener{
		"listeners=:1":                                  {plaintext, "127.0.0.1", 1, true},
		"listeners=0.0.0.0:1":                           {plaintext, "127.0.0.1", 1, true},
		"listeners=:1 advertised.listeners=:2":          {plaintext, "127.0.0.1", 2, true},
		"listeners=:1" + voters:                         {plaintext, "a", 1, true},
		"listeners=:1 node.id=2" + voters:               {plaintext, machine, 1, true},
		"listeners=h:1":                                 {plaintext, "h", 1, false},
		"listeners=h:1 advertised.listeners=:2":         {plaintext, "h", 2, false},
		"listeners=:1 advertised.listeners=localhost:1": {plaintext, "localhost", 1, false},
	} {
		var values []source.Value
		for pair := range strings.FieldsSeq(settings) {
			name, text, _ := strings.Cut(pair, "=")
			values = append(values, source.Value{Name: name, Text: text})
		}
		node, _, err := Load(values)
		if err != nil {
			t.Errorf("%s: %v", settings, err)
		} else if got := node.Advertised[0]; got != want {
			t.Errorf("%s: got %#v, want %#v", settings, got, want)
		}
	}
}

func TestAVoterInAContainerBindsAllInterfaces(t *testing.T) {
	for voters, want := range map[string]string{"1@kafka:19092": ":19092", "1@localhost:19092": "localhost:19092", "2@kafka:19092": ""} {
		node, _, err := Load([]source.Value{{Name: quorumVoters, Text: voters}})
		if err != nil {
			t.Fatal(err)
		}
		node.moveIntoContainer()
		if node.QuorumAddr != want {
			t.Errorf("%s: binds %q, want %q", voters, node.QuorumAddr, want)
		}
	}
}
