package main

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"os"
	"path/filepath"
	"testing"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

func TestHealthNamesTheFaultsInForce(t *testing.T) {
	cluster := kservetest.New(t, kserve.Listen("127.0.0.1:0"), kserve.Topic("orders", 1, 1))
	c := caller{t, "-b " + cluster.Broker(1).Addr()}
	must.NoError(t, cluster.Broker(1).HoldBack())
	c.ok("health", "Note: Fault 1 is in force: Node 1 is held back")
	must.NoError(t, cluster.Broker(1).FillDisk())
	// The broker itself reports the disk only once a write has failed.
	c.fails("health", "The disk of node 1 is full.* A fault has filled it|broker 1 cannot write: the disk .* is full")
	must.NoError(t, cluster.HealAll())
	c.await("health", "Healthy") // If a write has failed meanwhile, the disk counts as full until one succeeds.
	c.ok("health", "^Healthy[^\n]*\n$")
}

func TestHealthNamesACorruptBatchInAnOnlyCopy(t *testing.T) {
	dir := t.TempDir()
	options := []kserve.Option{kserve.DataDir(dir), kserve.Listen("127.0.0.1:0"), kserve.Set("log.segment.bytes", "1048576")}
	cluster := kservetest.New(t, append(options, kserve.Topic("orders", 1, 1))...)
	// A start checks the last segment, so the damage has to be in an earlier one.
	noise := make([]byte, 400_000)
	_, _ = rand.Read(noise) // It never fails.
	large := hex.EncodeToString(noise) + "\n"
	for _, value := range []string{"first\n", "second\n", large, large, large} {
		caller{t, "-b " + cluster.Broker(1).Addr()}.feed(value, "produce orders")
	}
	must.NoError(t, cluster.Close())

	segment := filepath.Join(dir, "orders-0", "00000000000000000000.log")
	stored, err := os.ReadFile(segment)
	must.NoError(t, err)
	must.NoError(t, os.WriteFile(segment, bytes.Replace(stored, []byte("second"), []byte("SECOND"), 1), 0o600))

	c := caller{t, "-b " + kservetest.New(t, options...).Broker(1).Addr()}
	c.await("health", "Healthy")
	c.await("consume orders --offset 0 --max-messages 1", "first")
	c.fails("health", "The only in-sync copy of orders-0, on broker 1, has a corrupt batch")
}
