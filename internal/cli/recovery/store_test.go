package recovery

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/state/backup"
	"github.com/kserve-broker/kserve/kservetest"
)

// downStore fails as a store does whose server cannot be reached.
type downStore struct {
	objstore.Store
	err error
}

func (s downStore) Delete(context.Context, string) error { return s.err }

func TestAStoreThatIsDownIsNotTakenForABroker(t *testing.T) {
	cluster := kservetest.New(t, kserve.Listen("127.0.0.1:0"))
	connection := cli.Connection{BootstrapServer: []string{cluster.Broker(1).Addr()}, Timeout: time.Minute}
	for _, cause := range []error{&net.OpError{Op: "dial", Err: errors.New("connection refused")}, context.DeadlineExceeded} {
		err := connection.RunUntilInterrupted(cli.Streams{}, func(ctx context.Context, _ *cli.Session) error {
			return (&storeFlags{URL: t.TempDir()}).use(ctx, io.Discard, func(objstore.Store, *backup.Progress) error {
				return objstore.Retrying(downStore{err: cause}).Delete(ctx, "name")
			})
		})
		if err == nil || err.Error() != cause.Error() {
			t.Errorf("got %v, want only %v", err, cause)
		}
	}
}
