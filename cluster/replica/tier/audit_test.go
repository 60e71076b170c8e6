package tier

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
)

type offlinePartition struct{ Partition }

func (offlinePartition) WithLock(f func(Replica)) { f(Replica{}) }

// idleController has committed nothing that the broker lacks.
type idleController struct{ Controller }

func (idleController) ReportFailures(context.Context, controller.Failures) (uint64, error) {
	return 0, nil
}

// The error of an audit goes to the tasks of all partitions, and a task takes its replica offline on log.ErrOffline.
func TestAuditDoesNotPassOneLogsFailureToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		image, store := tieredImage(t), objstore.Dir(vfs.NewMem(), "/tier")
		interrupted := remote.Key{Base: 20, End: 30, Uploader: 3, Since: 50}
		for _, name := range image.Stored(tieredPartition).Objects(interrupted) {
			if err := store.Put(t.Context(), name, strings.NewReader("x"), 1); err != nil {
				t.Fatal(err)
			}
		}
		o := newOwnership(&Manager{Options: Options{
			Config: &config.Node{}, Store: store, Controller: idleController{},
			Image:  func() *metadata.Image { return image },
			Sender: func() controller.Sender { return controller.Sender{} },
			Hosted: func(metadata.PartitionID) Partition { return offlinePartition{} },
		}})
		err := o.audit.run(t.Context(), o)
		if err == nil || errors.Is(err, log.ErrOffline) || !strings.Contains(err.Error(), log.ErrOffline.Error()) {
			t.Errorf("got %v, want an error that tells of the offline log without wrapping its error", err)
		}
	})
}
