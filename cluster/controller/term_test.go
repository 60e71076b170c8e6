package controller

import (
	"testing"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// A node applies its successor's entries on another goroutine, so its controller may see them before
// it sees that its term is over.
func TestDeposedControllerMeetsABrokerThatItsSuccessorRegistered(t *testing.T) {
	successor, start := newWorld(t, ""), time.Now()
	deposed := &term{
		Controller: &Controller{Options: Options{Config: successor.cfg, Store: metadata.NewStore()}},
		sessions:   sessions{}, lastDecision: start.Add(time.Hour), rebalanceAt: start.Add(time.Hour),
	}
	if err := deposed.Store.Apply(1, metadata.Encode(successor.records)); err != nil {
		t.Fatal(err)
	}
	if next := deposed.nextDeadline(); !next.After(start) {
		t.Errorf("it would wake at %v, which is past", next)
	}
	deposed.decide(t.Context(), nil, nil, nil)
	if s := deposed.sessions[1]; s == nil || s.heard.Before(start) {
		t.Errorf("the broker has the session %+v, want a full one", s)
	}
}
