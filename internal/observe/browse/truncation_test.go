package browse_test

import (
	"fmt"
	"testing"

	"github.com/kserve-broker/kserve"
)

func TestACursorGoesBackToWhereAnUncleanElectionCutTheLog(t *testing.T) {
	run(t, func(r *rig) {
		write := func(value string, count, lastOffset int) {
			r.Want(fmt.Sprintf(`POST topics/t/records {"value":%q,"count":%d,"acks":1}`, value, count), 201, "")
			r.Await(fmt.Sprint("topics/t/partitions/0/records/", lastOffset), value)
		}
		r.Want(`PATCH topics/t/configs {"set":{"unclean.leader.election.enable":"true","min.insync.replicas":"1"}}`, 204, "")
		write("kept", 1, 0)
		cursor := r.browse("from=earliest").Cursor

		// A clean election cuts nothing, and so nothing is read twice.
		follower, leader := r.rolesOfFirstPartition()
		r.Want(fmt.Sprintf(`POST topics/t/partitions/0/leader {"broker":%d}`, leader), 204, "")
		r.Want(fmt.Sprintf(`POST faults {"kind":"hold","broker":%d}`, follower), 201, "")
		write("lost", 2, 2)
		page := r.browse("cursor=" + cursor)
		equal(r, "after a clean election", values(page), "[lost lost]")

		// The new leader's log grows past the cursor before the reader comes back.
		r.Want(fmt.Sprintf(`POST faults {"kind":"kill","broker":%d}`, leader), 201, "")
		r.Await("topics/t/partitions/0/records/1", "the committed records end before 1")
		write("new", 3, 3)
		page = r.browse("cursor=" + page.Cursor)
		equal(r, "after an unclean election", values(page), "[new new new]")
		equal(r, "and then", values(r.browse("cursor="+page.Cursor)), "[]")
	}, kserve.Topic("t", 1, 2))
}
