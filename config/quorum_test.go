package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

const (
	withBootstrap = "controller.quorum.bootstrap.servers=a:2,b:2 "
	asController  = "listeners=PLAINTEXT://a:1,C://:2 controller.listener.names=C "
	shipped       = "controller.quorum.bootstrap.servers=localhost:2 controller.listener.names=C advertised.listeners=C://localhost:2 "
)

func TestBootstrapServersDecideANodesPlace(t *testing.T) {
	host, _ := os.Hostname()
	// Each answer is: roles | bootstrap servers | bound address | advertised address, and whether it is a guess | first voters.
	for pairs, want := range map[string]string{
		withBootstrap:                "broker|[a:2 b:2]|| false|[]",
		withBootstrap + asController: "broker,controller|[a:2 b:2]|:2|" + host + ":2 true|[]",
		withBootstrap + asController + "advertised.listeners=C://x:3":     "broker,controller|[a:2 b:2]|:2|x:3 false|[]",
		withBootstrap + "controller.quorum.voters=1@v:5":                  "broker,controller|[]|v:5|v:5 false|[{1 v:5}]",
		withBootstrap + "node.id=3 initial.controllers=1@a:2,2@[::1]:2":   "broker|[a:2 b:2]|| false|[{1 a:2} {2 [::1]:2}]",
		"controller.quorum.voters=2@v:5 initial.controllers=3@a:2":        "broker|[]|| false|[{2 v:5}]",
		shipped + "listeners=PLAINTEXT://a:1,C://:2":                      "broker,controller|[]|| false|[]",
		shipped + "listeners=PLAINTEXT://a:1,C://:2 initial.controllers=": "broker,controller|[localhost:2]|:2|localhost:2 false|[]",
		shipped + "listeners=C://:2 process.roles=controller":             "controller|[localhost:2]|:2|localhost:2 false|[{1 localhost:2}]",
	} {
		n := mustLoad(t, pairs)
		addr, guessed := n.QuorumAdvertisedAddr()
		got := fmt.Sprintf("%s|%v|%s|%s %v|%v", currentRoles(n), n.QuorumBootstrap, n.QuorumAddr, addr, guessed, n.FirstVoters())
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", pairs, got, want)
		}
	}
}

func TestInitialControllersMayHaveDirectoryIDs(t *testing.T) {
	got := mustLoad(t, withBootstrap+asController+"initial.controllers=1@[::1]:2:BwAAAAAAAAAAAAAAAAAAAA,2@b:2").InitialControllers
	if len(got) != 2 || got[0] != (InitialController{Voter{1, "[::1]:2"}, [16]byte{7}}) || got[1].Directory != [16]byte{} {
		t.Errorf("got %v", got)
	}
}

func TestRefusalsOfADynamicQuorum(t *testing.T) {
	for pairs, want := range map[string]string{
		"controller.quorum.bootstrap.servers=a":                                                           "not HOST:PORT",
		"controller.quorum.bootstrap.servers=a:1,:2":                                                      "not HOST:PORT",
		"initial.controllers=1@a:2":                                                                       "needs controller.quorum.bootstrap.servers",
		withBootstrap + "initial.controllers=1@a:2:short":                                                 "not ID@HOST:PORT",
		withBootstrap + "initial.controllers=2@a:2,2@b:2":                                                 "its own id and address",
		withBootstrap + "initial.controllers=1@a:2":                                                       "leaves controller 1 without an address",
		withBootstrap + "process.roles=controller":                                                        "leaves controller 1 without an address",
		withBootstrap + asController + "process.roles=broker":                                             "only a broker",
		withBootstrap + "listeners=C://:0,PLAINTEXT://a:1 controller.listener.names=C":                    "port 0",
		withBootstrap + "initial.controllers=0@a:1,1@a:2,2@a:3,3@a:4,4@a:5,5@a:6,6@a:7,7@a:8,8@a:9,9@b:1": "at most 9",
	} {
		if _, _, err := Load(given(pairs)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", pairs, err, want)
		}
	}
}
