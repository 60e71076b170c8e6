package group

import (
	"errors"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
)

func blankShard(node config.Node) *shard {
	return newShard(Options{Options: coordinator.Options{Config: &node}}, newReplayers())
}

func TestShardAdmitsALimitedNumberOfGroups(t *testing.T) {
	for name, add := range map[string]func(*shard, string){
		"with members": func(s *shard, id string) { s.groups[id] = newClassicGroup(s, id) },
		"with offsets": func(s *shard, id string) { s.offsets.put(offsetKey{group: id}, storedOffset{}, -1) },
	} {
		s, e := blankShard(config.Node{}), &coordinator.Event{}
		s.expiryTimer = &coordinator.Timer{}
		for i := range maxGroups {
			if err := s.admitGroup(e, strconv.Itoa(i)); err != nil {
				t.Fatalf("%s: group %d: %v", name, i, err)
			}
			add(s, strconv.Itoa(i))
		}
		if err := s.admitGroup(e, "another"); !errors.Is(err, kerr.PolicyViolation) {
			t.Errorf("%s: one group too many got %v", name, err)
		}
		if err := s.admitGroup(e, "0"); err != nil {
			t.Errorf("%s: a group of the full shard got %v", name, err)
		}
	}
}

func TestClassicGroupHoldsALimitedNumberOfBytes(t *testing.T) {
	const share = maxClassicBytes/64 - memberBytes
	g, sent := newClassicGroup(blankShard(config.Node{Groups: config.Groups{MaxSize: 100}}), "g"), make([]byte, share+1)
	for i := range 63 {
		g.add(&classicMember{id: strconv.Itoa(i), protocols: []Protocol{{Metadata: sent[:share]}}})
	}
	for size, want := range map[int]bool{share: true, share + 1: false} {
		if got := g.hasRoom(nil, JoinRequest{Protocols: []Protocol{{Metadata: sent[:size]}}}); got != want {
			t.Errorf("room for a last member of %d bytes: got %v, want %v", size, got, want)
		}
	}
}
