package group

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

// streamsType is both the type and the protocol type of a streams group.
const streamsType = "streams"

// streamsGroup is a group of the streams protocol (KIP-1071). Its members are the threads of one Kafka Streams application,
// and what it assigns is the tasks of that application's topology. A task is active on one member at a time, and
// has at most one copy in each process, because a process has one directory for it.
type streamsGroup struct {
	modernGroup[*streamsMember, taskList]
	streamsBasis

	// topology is that of the first member, and stays until the group is deleted. topologyBytes is the size of its
	// record, and 0 while there is none.
	topology      *topology.Topology
	topologyBytes int

	// Replay derives these fields. They do not depend on the order of the records.
	readers      map[string]string         // by topic, the subtopology that reads it
	static       map[string]*streamsMember // by instance id
	activeOwners map[topology.Task]int     // counts the members that run the task or have yet to revoke it
	copies       map[processTask]int       // counts a process's copies of a task, active or standby, likewise

	// The other fields are in no record, so a new coordinator starts without them.

	// layout is the topology on the topics of the group epoch. It is nil until the first heartbeat.
	layout *streamsLayout
	// initialDelay runs while a group that was empty waits for further members.
	initialDelay *coordinator.Timer
	assignedAt   time.Time
	// shutdownBy is the member that has asked the whole application to stop. It is cleared when the last member leaves.
	shutdownBy string
	// endpointsEpoch changes whenever [streamsGroup.endpoints] does.
	endpointsEpoch int32
	description    topologyDescription
}

type processTask struct {
	process string
	topology.Task
}

func newStreamsGroup(s *shard, id string) *streamsGroup {
	g := &streamsGroup{
		streamsBasis: streamsBasis{validatedEpoch: noTopologyEpoch}, topology: new(topology.Topology),
		static: map[string]*streamsMember{}, activeOwners: map[topology.Task]int{}, copies: map[processTask]int{},
	}
	g.modernGroup = newModernGroup[*streamsMember, taskList](s, id, g, modernRecordTypes{
		groupMetadata: streamsGroupRecord, targetMetadata: streamsTargetMetadataRecord,
		memberMetadata: streamsMemberRecord, targetAssignment: streamsTargetRecord, currentAssignment: streamsAssignmentRecord,
	})
	return g
}

// streamsGroup returns a group of the streams protocol, or GROUP_ID_NOT_FOUND.
func (s *shard) streamsGroup(id string) (*streamsGroup, error) {
	return groupAs[*streamsGroup](s.groups[id], id, streamsType)
}

func (g *streamsGroup) newMember(id string) *streamsMember {
	return &streamsMember{memberCore: memberCore{id: id}}
}

func (g *streamsGroup) settings(e *coordinator.Event) config.StreamsGroup {
	return g.shard.config.StreamsGroups.Of(e.Image.GroupOverrides(g.id))
}

func (g *streamsGroup) timeouts(e *coordinator.Event, m *streamsMember) (session, rebalance time.Duration) {
	return g.settings(e).SessionTimeout, m.rebalanceTimeout
}

func (g *streamsGroup) state() string {
	if !g.empty() && g.validatedEpoch != g.topology.Epoch {
		return "NotReady"
	}
	return g.modernGroup.state()
}

func (g *streamsGroup) summary() Summary {
	return Summary{Listing{ID: g.id, ProtocolType: streamsType, State: g.state(), Type: streamsType}, len(g.members)}
}

// yieldsToClassic lets an application that has been stopped go back to the classic protocol.
func (g *streamsGroup) yieldsToClassic() bool { return g.empty() }

func (g *streamsGroup) wantedTopics(*metadata.Image) []string {
	if g.empty() {
		return nil
	}
	return slices.Collect(maps.Keys(g.readers))
}

func (g *streamsGroup) subscribedTo(topic string) bool {
	_, read := g.readers[topic]
	return read && !g.empty()
}

func (g *streamsGroup) validateOffsetDelete() error { return nil }

// validateCommit takes an older epoch for the tasks that the member has run ever since.
func (g *streamsGroup) validateCommit(e *coordinator.Event, by Committer) (partitionCheck, error) {
	m, err := g.committer(by)
	if m == nil {
		return nil, err
	}
	if !by.Transactional && by.Version < firstCommitWithEpoch {
		return nil, kerr.UnsupportedVersion
	}
	return m.validateCommitEpoch(by, kerr.StaleMemberEpoch, func(id metadata.PartitionID) (int32, bool) {
		t := e.Image.Topic(id.Topic)
		if t == nil || !g.subscribedTo(t.Name) {
			return 0, false
		}
		return m.activeSince(topology.Task{Subtopology: g.readers[t.Name], Partition: id.Index})
	})
}

func (g *streamsGroup) validateFetch(memberID *string, epoch int32) error {
	return g.validateFetchEpoch(memberID, epoch, func(*streamsMember) error { return kerr.StaleMemberEpoch })
}

// remove takes a member out of the group.
func (g *streamsGroup) remove(e *coordinator.Event, m *streamsMember) error {
	hadEndpoint := m.endpoint != nil
	if err := g.modernGroup.remove(e, m); err != nil {
		return err
	}
	if hadEndpoint {
		g.endpointsEpoch++
	}
	if g.empty() {
		g.shutdownBy, g.assignedAt = "", time.Time{}
	}
	return nil
}

// resume draws a new epoch for the endpoints, so that no member takes its list from the last coordinator to be current.
func (g *streamsGroup) resume(e *coordinator.Event) {
	g.modernGroup.resume(e)
	g.endpointsEpoch = 1 + rand.Int32N(1<<30)
}

func (g *streamsGroup) retire(*coordinator.Event) {
	g.initialDelay.Stop()
	g.shard.reportedBytes -= len(g.description.encoded)
	g.description = topologyDescription{}
}
