package handlers_test

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
)

// stalling is a context that holds up whoever derives a timeout from it, until resume is closed.
type stalling struct {
	context.Context
	resume <-chan struct{}
}

func (s stalling) Deadline() (time.Time, bool) {
	<-s.resume
	return s.Context.Deadline()
}

// credentialsFor returns a request too large for a connection's own buffer, whose salts repeat a letter.
func credentialsFor(letter byte) *kmsg.AlterUserSCRAMCredentialsRequest {
	req := &kmsg.AlterUserSCRAMCredentialsRequest{}
	for i := range 30 {
		req.Upsertions = append(req.Upsertions, scramUpsertion{
			Name: fmt.Sprintf("%c%d", letter, i), Mechanism: int8(metadata.ScramSHA256), Iterations: 4096,
			Salt: bytes.Repeat([]byte{letter}, 200), SaltedPassword: []byte("p"),
		})
	}
	return req
}

func TestAForwardedRequestKeepsItsBytesWhenItsFrameIsReused(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that the pool hands out the buffer that it was last given
	var allRead chan struct{}
	layout := oneBroker
	layout.Intercept = func(mux *protocol.Mux, _ ids.Node, _ func() *metadata.Image) {
		mux.Intercept(func(ctx context.Context, c *protocol.Call, req kmsg.Request) protocol.Reply {
			if req.Key() == kmsg.AlterUserSCRAMCredentials.Int16() {
				ctx = stalling{ctx, allRead}
			}
			return mux.Serve(ctx, c, req)
		})
	}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		// Each request has released its frame, and is not yet on its way, when the next one is read.
		const letters = "abcd"
		var clients sync.WaitGroup
		allRead = make(chan struct{})
		for _, letter := range []byte(letters) {
			clients.Go(func() {
				if _, err := sim.Try[kmsg.Response](c.Node(1), credentialsFor(letter), time.Minute); err != nil {
					t.Error(err)
				}
			})
			time.Sleep(time.Second)
		}
		close(allRead)
		clients.Wait()
		for _, letter := range []byte(letters) {
			sent := credentialsFor(letter).Upsertions[0]
			stored, _ := c.Metadata().Credentials.Get(metadata.CredentialID{User: sent.Name, Mechanism: metadata.ScramSHA256})
			equal(t, "the salt of "+sent.Name, string(stored.Salt), string(sent.Salt))
		}
	})
}
