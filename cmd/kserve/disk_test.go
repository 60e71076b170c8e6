package main

import (
	"testing"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

func TestHealthNamesAFullDisk(t *testing.T) {
	cluster := kservetest.New(t, kserve.Brokers(2), kserve.Listen("127.0.0.1:0"), kserve.Topic("orders", 1, 2))
	must.NoError(t, cluster.Broker(1).FillDisk())
	c := caller{t, "-b " + cluster.Broker(2).Addr()}
	c.feed("taken over\n", "produce orders")
	c.await("health", "broker 1 cannot write")
	c.fails("health", "is full .*: delete topics or records, or grow the file system")
	must.NoError(t, cluster.HealAll())
	c.ok("health", "^Healthy")
}
