package repair_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/must"
)

func TestQuorumGoesOnFromTheVoterThatIsLeft(t *testing.T) {
	const voters = " controller.quorum.voters=1@n1:9093,2@n2:9093,3@n3:9093"
	synctest.Test(t, func(t *testing.T) {
		network := memnet.New()
		var all []*host
		for id := 1; id <= 3; id++ {
			all = append(all, newHost(t, network, fmt.Sprint("n", id), fmt.Sprint("node.id=", id, voters)))
		}
		start := func(hosts ...*host) {
			for _, h := range hosts {
				must.NoError(h.T, h.spawn())
			}
			for _, h := range hosts {
				must.NoError(h.T, h.AwaitReady())
			}
		}
		survivor := all[2]
		start(all...)
		survivor.create("orders", 3)
		survivor.produce("orders", 0, 5)
		survivor.stop()
		for _, h := range all[:2] {
			h.stop()
			h.remove("data")
		}

		survivor.declines("--rebuild-voter --from data", "--lost")
		survivor.declines("--rebuild-voter --lost 1 --lost 1", "most of the voters")
		survivor.declines("--rebuild-voter --lost 1 --lost 3", "node 3 is named as lost")
		survivor.declines("--rebuild-voter --lost 1 --lost 4", "node 4 is no voter")
		survivor.repair("--rebuild-voter --lost 1 --lost 2")
		wantWords(t, survivor.repair("--rebuild-voter --lost 1 --lost 2").Done, "changes nothing")
		start(all...)
		time.Sleep(time.Minute)
		survivor.produce("orders", 5, 6)

		// The other two have their votes and their replicas back.
		survivor.stop()
		all[0].create("later", 2)
		all[0].wantRecords("orders", 0, 6)
	})
}
