package browse_test

import (
	"fmt"
	"testing"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestACursorGoesBackToWhereAnUncleanElectionCutTheLog(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:2"}}, func(t *testing.T, s *sim.Server) {
		write := func(value string, count, lastOffset int) {
			s.Want(fmt.Sprintf(`POST topics/t/records {"value":%q,"count":%d,"acks":1}`, value, count), 201, "")
			s.Await(fmt.Sprint("topics/t/partitions/0/records/", lastOffset), value)
		}
		s.Want(`PATCH topics/t/configs {"set":{"unclean.leader.election.enable":"true","min.insync.replicas":"1"}}`, 204, "")
		write("kept", 1, 0)
		cursor := readPage(s, "from=earliest").Cursor

		// A clean election cuts nothing, and so nothing is read twice.
		follower, leader := rolesOfFirstPartition(s)
		s.Want(fmt.Sprintf(`POST topics/t/partitions/0/leader {"broker":%d}`, leader), 204, "")
		s.Want(fmt.Sprintf(`POST faults {"kind":"hold","broker":%d}`, follower), 201, "")
		write("lost", 2, 2)
		page := readPage(s, "cursor="+cursor)
		sim.Equal(t, "after a clean election", values(page), "[lost lost]")

		// The new leader's log grows past the cursor before the reader comes back.
		s.Want(fmt.Sprintf(`POST faults {"kind":"kill","broker":%d}`, leader), 201, "")
		s.Await("topics/t/partitions/0/records/1", "the committed records end before 1")
		write("new", 3, 3)
		page = readPage(s, "cursor="+page.Cursor)
		sim.Equal(t, "after an unclean election", values(page), "[new new new]")
		sim.Equal(t, "and then", values(readPage(s, "cursor="+page.Cursor)), "[]")
	})
}
