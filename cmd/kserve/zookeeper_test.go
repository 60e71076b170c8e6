package main

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/config"
)

// nowhere is a network on which nothing answers.
type nowhere struct{}

func (nowhere) Dial(context.Context, string) (net.Conn, error) {
	return nil, errors.New("no such host")
}

func TestOnlyALoneBrokerStartsWithoutItsZooKeeper(t *testing.T) {
	const second = "KAFKA_BROKER_ID=2 KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://kafka2:9092 "
	for variables, starts := range map[string]bool{
		second:                                true,
		second + "KAFKA_ZOOKEEPER_CONNECT=zk": false,
		second + "KAFKA_ZOOKEEPER_CONNECT=zk KAFKA_CONTROLLER_QUORUM_VOTERS=1@kafka1:19092":              true,
		"KAFKA_BROKER_ID=2 KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://kafka:9092 KAFKA_ZOOKEEPER_CONNECT=zk": true,
	} {
		synctest.Test(t, func(t *testing.T) {
			node, _, err := new(serveCommand).Settings(strings.Fields(variables))
			must.NoError(t, err)
			started := false
			err = whileAlone(t.Context(), node, nowhere{}, func(context.Context) error {
				started = true
				return nil
			})
			if started != starts || (err == nil) != starts || err != nil && !strings.Contains(err.Error(), config.ZooKeeperRemedy) {
				t.Errorf("%s: started is %t, and the error %v", variables, started, err)
			}
		})
	}
}
