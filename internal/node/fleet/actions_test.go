package fleet

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
)

// attempt does what an action names, on partition 0 of a topic if it needs one.
func attempt(t *testing.T, f *Fleet, a fault.Action, topic string) error {
	switch a.Name {
	case fault.Restart:
		return f.Restart(t.Context(), ids.Node(*a.Broker))
	case fault.Reset:
		return f.Reset(t.Context())
	case fault.ForceReset:
		return f.ForceReset(t.Context())
	case fault.MoveLeader:
		other := 3 - f.Metadata().TopicNamed(topic).Partition(0).Leader // The brokers are 1 and 2.
		return f.MoveLeader(t.Context(), topic, 0, other)
	case fault.AddRule:
		a.Name = string(fault.Drop)
	}
	_, err := f.Inject(t.Context(), fault.Fault{Kind: fault.Kind(a.Name), Broker: a.Broker})
	return err
}

// attemptAll checks that just the available actions succeed, and returns the names of the others.
func attemptAll(t *testing.T, f *Fleet, topic string) (refused []string) {
	t.Helper()
	for _, a := range f.Actions() {
		if err := attempt(t, f, a, topic); a.Available != (err == nil) || a.Available != (a.Reason == "") {
			t.Errorf("nodes %v: %+v ended with %v", f.Local(), a, err)
		}
		if !a.Available {
			refused = append(refused, a.Name)
		}
		if err := f.HealAll(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := f.awaitServing(t.Context(), fullyReplicated); err != nil {
			t.Fatal(err)
		}
	}
	return refused
}

func TestAWholeClusterOffersAllThatItCanDo(t *testing.T) {
	withPatient(t, 2, 1, func(t *testing.T, p patient) {
		p.suffer(fault.Kill, 2)
		unavailable := func() (names []string) {
			for _, a := range p.Actions() {
				if !a.Available && !a.Permanent && a.Name != fault.MoveLeader {
					names = append(names, a.Name)
				}
			}
			return names
		}
		p.inherited.Store(true)
		if got, want := unavailable(), []string{"stop", "kill", "pause", "reset"}; !slices.Equal(got, want) {
			t.Errorf("with a dead broker and older data, %v are unavailable; want %v", got, want)
		}
		p.must(p.HealAll(t.Context()))
		p.must(p.awaitServing(t.Context(), fullyReplicated))
		if got := attemptAll(t, p.Fleet, "t"); !slices.Equal(got, []string{"reset"}) {
			t.Errorf("refused: %v", got)
		}
	})
}

func TestAProcessAmongOthersOffersOnlyWhatItCanDo(t *testing.T) {
	inPlainProcesses(t, func(t *testing.T, _ *cluster, _, broker, controller *process) {
		want := []string{"cut", "cut-clients", "move-leader", "reset", "force-reset"} // The topic has one replica.
		if got := attemptAll(t, broker.Fleet, privateTopic); !slices.Equal(got, want) {
			t.Errorf("a broker refuses %v, want %v", got, want)
		}
		broker.expect(http.StatusCreated, `POST /api/v1/faults {"kind":"delay ","delay":" 1s "}`, "", `"delay":"1s","acts_on":[2]`)
		controller.expect(http.StatusOK, "GET /api/v1/actions", "", `{"name":"rule","available":false,"reason":"this process runs only`)
		if _, err := controller.Inject(t.Context(), fault.Fault{Kind: fault.Drop}); !errors.Is(err, apierr.ErrConflict) {
			t.Errorf("a rule that no request can meet: %v", err)
		}
	})
}
