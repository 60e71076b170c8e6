package randomwalk

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// classicMember is the group's member of the classic protocol. There is one at a time, as the join
// of a second would wait for the first.
type classicMember struct {
	id         string // a label, or "" if it is not in the group
	former     string // an id that it had before
	instance   string // the field that makes it static, or ""
	generation int32
	synced     bool
	topics     string
}

// ownLabel finds the member's own id in JoinGroup's answer, where it comes before the list of members.
var ownLabel = regexp.MustCompile(`^[^{]*MemberID=(#member\d+)`)

func (w *walk) classicMoves() []move {
	m := &w.group.classic
	m.former, m.topics = "$m9", w.subscription()
	// Among consumers it must be static, or its random id would decide which partitions it gets.
	if w.group.protocols&consumerProtocol != 0 || w.chance(40) {
		m.instance = "InstanceID=classic"
	}
	return []move{{14, w.advanceClassic}, {4, w.join}, {2, w.sync}, {3, w.leave}}
}

func (w *walk) advanceClassic() {
	switch m := &w.group.classic; {
	case m.generation == 0:
		w.join()
	case !m.synced:
		w.sync()
	case w.group.unassigned: // brokers differ on whether a classic heartbeat has them assign
		w.join()
	case !w.ask(kmsg.Heartbeat, w.version(kmsg.Heartbeat), "Group=$g %s", w.classicIdentity()) && w.chance(70):
		w.join()
	}
}

func (w *walk) classicIdentity() string {
	m := &w.group.classic
	id := m.former
	if m.id != "" {
		id = mostly(w, m.id, m.former)
	}
	return fmt.Sprintf("MemberID=%s Generation=%d %s", id, w.near(m.generation), mostly(w, m.instance, "", "InstanceID=other"))
}

func (w *walk) join() {
	m := &w.group.classic
	version, id := w.version(kmsg.JoinGroup), m.id
	if m.instance != "" {
		version = w.between(5, 9)
		if w.chance(30) {
			id = "" // it has restarted
		}
	}
	id = mostly(w, id, m.former)
	if id != "" {
		id = "MemberID=" + id
	}
	if w.chance(25) {
		m.topics = w.subscription()
	}
	protocol := func(name string) string {
		return fmt.Sprintf("{Name=%s Metadata=subscription(Version=1 Topics=%s)}", name, m.topics)
	}
	kind, protocols := mostly(w, "consumer", "connect"), mostly(w, protocol("range"), protocol("sticky"), protocol("sticky")+" "+protocol("range"))
	if m.generation > 0 { // brokers differ on whether a first join that is refused makes the group
		kind, protocols = mostly(w, kind, kind, `""`), mostly(w, protocols, protocols, "")
	}
	joined := w.ask(kmsg.JoinGroup, version, "Group=$g %s %s SessionTimeoutMillis=%d RebalanceTimeoutMillis=60000 ProtocolType=%s Protocols=[%s]",
		id, m.instance, mostly(w, 60000, 90000, 5999, 1800001), kind, protocols)
	given := w.found(ownLabel)
	if given != m.id && (joined || slices.Contains(w.last().Codes(), "MEMBER_ID_REQUIRED")) {
		m.forget()
		m.id = given
	}
	if joined {
		w.group.unassigned = false
		m.generation, m.synced = w.session.Last.(*kmsg.JoinGroupResponse).Generation, false
	}
}

func (m *classicMember) forget() {
	if m.id != "" {
		m.former = m.id
	}
	m.id, m.generation = "", 0
}

func (w *walk) sync() {
	m, assignment := &w.group.classic, ""
	if m.id != "" && !w.odd() {
		assignment = fmt.Sprintf("{MemberID=%s MemberAssignment=assignment(Topics=[{Topic=$t Partitions=[0]}])}", m.id)
	}
	m.synced = w.ask(kmsg.SyncGroup, w.version(kmsg.SyncGroup), "Group=$g %s %s GroupAssignment=[%s]", w.classicIdentity(),
		w.maybe(50, mostly(w, "ProtocolType=consumer Protocol=range", "ProtocolType=connect", "Protocol=sticky")), assignment) || w.chance(50)
}

func (w *walk) leave() {
	m, version := &w.group.classic, w.version(kmsg.LeaveGroup)
	who := "MemberID=" + m.former
	if m.id != "" {
		who = mostly(w, "MemberID="+m.id, who)
	}
	if version >= 3 {
		who = "Members=[{" + oneOf(w, who, who+" "+m.instance, m.instance) + "}]"
	}
	if w.ask(kmsg.LeaveGroup, version, "Group=$g %s", who) {
		m.forget()
	}
}
