package config

import (
	"fmt"
	"strconv"
)

const zooKeeperConnect = "zookeeper.connect"

// CheckZooKeeperEra refuses settings by which several brokers found each other through ZooKeeper.
// Each would found a cluster of its own, and nothing would look wrong. The process is to run that many brokers.
func (n *Node) CheckZooKeeperEra(brokers int) error {
	if n.static[zooKeeperConnect] == "" || len(n.Voters) > 0 {
		return nil
	}
	for _, name := range []string{n.OffsetsTopic.FactorSetting, n.TransactionsTopic.FactorSetting, "default.replication.factor"} {
		if factor, _ := strconv.Atoi(n.static[name]); factor > max(brokers, 1) {
			return fmt.Errorf("%s=%d calls for other brokers, but kserve does not find them through %s: give every broker the same "+
				"KAFKA_CONTROLLER_QUORUM_VOTERS (--voters), such as 1@kafka1:19092,2@kafka2:19092,3@kafka3:19092", name, factor, zooKeeperConnect)
		}
	}
	return nil
}
