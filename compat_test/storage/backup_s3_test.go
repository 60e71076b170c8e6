//go:build ecosystem

package storage_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/compat_test/internal/seaweed"
)

func TestABackupInS3(t *testing.T) {
	t.Parallel()
	server, shell := seaweed.Start(t), manual.NewShell(t)
	const url = " s3://" + seaweed.Bucket + "/shop"
	withKeys := "env " + strings.Join(server.Env(), " ") + " kserve "
	first := shell.Serve("kserve --topic orders")
	shell.Run("seq 1000 | kserve produce orders\n" + withKeys + "backup" + url)
	shell.Run("seq 1001 2000 | kserve produce orders\n" + withKeys + "backup" + url)
	first.Kill()
	shell.Run(withKeys + "restore" + url + " --data-dir restored --brokers 3")
	shell.Serve("kserve --data-dir restored --brokers 3")
	shell.Run("kserve consume orders --from-beginning --exit-at-end | cmp - <(seq 2000)")

	objects, err := server.Objects(rig.Context(t))
	must.NoError(t, err)
	if len(objects) != 5 {
		t.Fatalf("got %d objects, want two chunks, two manifests and the root", len(objects))
	}
	lost := objects[0].Key
	must.NoError(t, server.Client.RemoveObject(rig.Context(t), seaweed.Bucket, lost, minio.RemoveObjectOptions{}))
	_, err = shell.Try(withKeys + "restore" + url + " --check")
	manual.WantPrinted(t, fmt.Sprint(err), strings.TrimPrefix(lost, "shop/")+".* is missing")
}
