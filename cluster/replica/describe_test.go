package replica

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The console may ask for the aborted transactions just as the topic is deleted.
func TestAbortedOfARemovedReplicaIsAnError(t *testing.T) {
	p := leaderlessReplica(t)
	p.stop()
	if _, err := p.Aborted(0, 1); !errors.Is(err, kerr.NotLeaderForPartition) {
		t.Errorf("got %v", err)
	}
}
