package main

// mutant is a deliberate bug: a change to one place of the source.
type mutant struct {
	name, file   string
	right, wrong string
	// story names the scripted test that catches the mutant, if the simulator's seeds do not reach it.
	story string
}

var bugs = []mutant{
	{
		name: "ack-before-high-watermark", file: "cluster/replica/append.go",
		right: "replicas: allReplicas && !p.lead.HasCommitted(next)",
		wrong: "replicas: false",
	},
	{
		name: "truncate-to-high-watermark", file: "cluster/replica/partition.go",
		right: "p.state, p.minISR = state, image.MinISR(state)",
		wrong: `if p.log != nil && state.Leader != p.m.Config.ID && (p.state == nil || p.state.LeaderEpoch != state.LeaderEpoch) {
			_ = p.log.Truncate(p.log.Bounds().HighWatermark)
		}
		p.state, p.minISR = state, image.MinISR(state)`,
	},
	{
		name: "ignore-pending-addition", file: "cluster/replica/isr/leader.go",
		right: "if f.InSync || f.Joining {",
		wrong: "if f.InSync {",
	},
	{
		name: "trust-unclean-stop", file: "cluster/controller/brokers.go",
		right: "case old.Epoch != r.CleanEpoch:",
		wrong: "case false:",
	},
	{
		name: "count-divergent-fetch", file: "cluster/replica/read.go",
		right: "res.diverged != nil {\n",
		wrong: "res.diverged != nil {\nif who.isFollower() { p.recordFetch(p.lead.Follower(who.replica.ID), who.replica.Epoch, at) }\n",
	},
	{
		name: "follow-past-removed-tombstones", file: "log/purge.go",
		right: "case end < leader.Below:",
		wrong: "case false:",
	},
	{
		name: "markers-before-decision", file: "coordinator/event.go",
		right: "switch err := tail.Wait(s.ctx, time.Now().Add(time.Hour)); {",
		wrong: "switch err := error(nil); {",
	},
	{
		name: "delete-before-upload", file: "cluster/replica/tier/task.go",
		right: "bounds, to := t.log.Bounds(), t.Start",
		wrong: "bounds, to := t.log.Bounds(), t.log.Sealed()",
	},
	{
		name: "sweep-upload-under-way", file: "cluster/replica/tier/sweep.go",
		right: "k.Uploader == state.LeaderEpoch && k.Base < tier.End",
		wrong: "k.Uploader == state.LeaderEpoch",
	},
	{
		name: "tier-without-aborts", file: "log/remote/upload.go",
		right: "index{aborts: x.Aborts}",
		wrong: "index{}",
	},
	{
		name: "read-from-deposed-coordinator", file: "coordinator/request.go",
		right: "if err == nil && !o.after.Beyond(before) {",
		wrong: "if false && !o.after.Beyond(before) {",
	},
	{
		name: "acknowledge-before-commit", file: "coordinator/share/leader/partition.go",
		right: "return p.requestWrite(), nil",
		wrong: "p.requestWrite()\nreturn nil, nil",
	},
	{
		name: "prune-current-snapshot", file: "coordinator/share/upkeep.go",
		right: "from = min(from, p.offset)",
		wrong: "from = min(from, p.offset+1)",
	},
	{
		name: "forget-stored-batches", file: "coordinator/share/records.go",
		right: "merge(p.batches, update.batches, p.startOffset)",
		wrong: "merge(nil, update.batches, p.startOffset)",
	},
	{
		name: "delete-unexplained-log", file: "cluster/replica/load.go",
		right: "if how == deleted {",
		wrong: "if how != damaged {",
	},
	{
		name: "cut-committed-records", file: "cluster/replica/isr/truncation.go",
		right: "protected := c.To < c.Bounds.HighWatermark &&",
		wrong: "protected := false &&",
		story: "TestFollowerDeposesALeaderThatLacksCommittedRecords",
	},
	{
		name: "believe-follower-of-copy", file: "cluster/membership/peers.go",
		right: "return peer.From == b.Incarnation",
		wrong: "return true",
	},
	{
		name: "copy-writes-to-tier", file: "cluster/controller/lineage.go",
		right: "case electedByCopies(&d.Image, d.quorum):",
		wrong: "case false:",
	},
	{
		name: "trust-marker-of-other-logs", file: "internal/node/datadir/cleanstop.go",
		right: "err == nil && bytes.Equal(data, encodeCleanStop(epoch, sum)) {",
		wrong: "err == nil && stop.Marked && sum|1 > 0 {",
		story: "TestLeaderWhoseFilesWereChangedNeverLeadsShort",
	},
	{
		name: "removed-voter-votes-again", file: "cluster/quorum/loop.go",
		right: "l.readVoters() // before reconcileMembers",
		wrong: "defer l.readVoters() // before reconcileMembers",
	},
	{
		name: "copy-dials-recorded-voters", file: "cluster/quorum/roster.go",
		right: "return list, true, moved",
		wrong: "return list, true, false",
		story: "TestACopyOfADynamicQuorumLeavesTheOriginalAlone",
	},
	{
		name: "raise-format-early", file: "cluster/controller/levels.go",
		right: "return s.Format() >= format })",
		wrong: "return true })",
	},
}
