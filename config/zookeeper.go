package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const zooKeeperConnect = "zookeeper.connect"

// ZooKeeperRemedy tells brokers that found each other through ZooKeeper how to form one cluster.
const ZooKeeperRemedy = "give every broker the same KAFKA_CONTROLLER_QUORUM_VOTERS (--voters), " +
	"such as 1@kafka1:19092,2@kafka2:19092,3@kafka3:19092"

// ZooKeeper returns zookeeper.connect, if the node would have found its cluster through that, and otherwise "".
func (n *Node) ZooKeeper() string {
	if n.IsNetworked() {
		return ""
	}
	return n.static[zooKeeperConnect]
}

// CheckZooKeeperEra refuses the settings of one of several brokers that used to find each other through ZooKeeper.
// Under kserve each would silently found a cluster of its own. brokers is how many brokers this process is to run.
func (n *Node) CheckZooKeeperEra(brokers int) error {
	if n.ZooKeeper() == "" {
		return nil
	}
	for _, name := range []string{n.OffsetsTopic.FactorSetting, n.TransactionsTopic.FactorSetting, "default.replication.factor"} {
		if factor, _ := strconv.Atoi(n.static[name]); factor > max(brokers, 1) {
			return fmt.Errorf("%s=%d calls for other brokers, but kserve does not find them through %s: %s",
				name, factor, zooKeeperConnect, ZooKeeperRemedy)
		}
	}
	return nil
}

// NumberedHost returns a host name of the node that ends in its id, as kafka-2 does for the ids 2 and 102, or else "".
// Such a name suggests that there are other brokers. The id alone does not, since single brokers have all kinds of
// ids.
func (n *Node) NumberedHost() string {
	for _, l := range slices.Concat(n.Advertised, n.Listeners) {
		if _, err := netip.ParseAddr(l.Host); err == nil {
			continue
		}
		label, _, _ := strings.Cut(l.Host, ".")
		number, _ := strconv.Atoi(label[len(strings.TrimRight(label, "0123456789")):])
		if number > 1 && (number == int(n.ID) || number == int(n.ID)%100) {
			return l.Host
		}
	}
	return ""
}
