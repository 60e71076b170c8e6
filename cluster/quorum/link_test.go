package quorum

import (
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
)

// stray makes a node that has founded a cluster of its own.
func (c *cluster) stray(id ids.Node) *host {
	h := c.host(id)
	h.kill()
	h.wipe()
	history := c.history
	c.history, h.voters = map[uint64]string{}, nil
	c.start(id)
	synctest.Wait()
	h.kill()
	c.history, h.voters = history, c.voters
	return h
}

func TestNodeOfAnotherClusterStopsAlone(t *testing.T) {
	for _, id := range []ids.Node{3, 4} {
		inCluster(t, []ids.Node{1, 2, 3}, func(t *testing.T, c *cluster) {
			c.start(1, 2, 3)
			c.leader(promptly)
			c.host(2).kill()
			stray := c.stray(id)
			c.host(3).kill()
			c.leaders = map[uint64]ids.Node{}
			c.start(id)
			time.Sleep(10 * timeout)
			if s, _ := stray.Status(); s.Err != nil || stray.Linked(1) {
				t.Errorf("with one voter of three in another cluster: %+v", s)
			}
			c.start(2)
			c.await(timeout, "the stray stops", func() bool {
				s, _ := stray.Status()
				return s.Err != nil
			})
			expectError(t, stray.status().Err, stray.clusterID, c.host(1).clusterID, "--voters")
			c.host(1).expectLogged(1, "belongs to cluster "+stray.clusterID)
			stray.kill()
			c.leader(eventually).put("a")
		})
	}
}

func TestOneConfiguredIDDoesNotMakeTwoClustersOne(t *testing.T) {
	inCluster(t, []ids.Node{1, 2, 3}, func(t *testing.T, c *cluster) {
		for id := range ids.Node(4) {
			c.host(id + 1).newClusterID = "same"
		}
		c.start(1, 2, 3)
		if got := c.leader(promptly).status().ClusterID; got != "same" {
			t.Fatalf("the cluster is %q", got)
		}
		stray := c.stray(4)
		c.leaders = map[uint64]ids.Node{}
		c.start(4)
		c.await(timeout, "the stray stops", func() bool {
			s, _ := stray.Status()
			return s.Err != nil
		})
		expectError(t, stray.status().Err, "another cluster with the same id")
		stray.kill()
	})
}

func TestSecondNodeWithTheSameIDWaitsItsTurn(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		c.start(4)
		leader := c.leader(promptly)
		twin := c.host(40)
		twin.id = 4
		c.start(40)
		leader.put("a")
		time.Sleep(eventually)
		if s := twin.status(); s.ClusterID != "" || !slices.Equal(c.host(4).list.items(), []string{"a"}) {
			t.Errorf("the twin got in: %+v", s)
		}
		leader.expectLogged(1, "two nodes share the id 4")
		twin.expectLogged(3, "two nodes share the id 4")
		c.host(4).kill()
		c.expect(timeout, "a")
		c.expectMembers(0, "1 2 3 (4)")
	})
}

func TestVoterAtTheWrongAddressIsNamed(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		h := c.host(4)
		h.voters = votersOf(1, 2, 3)
		h.voters[2].Addr = h.voters[1].Addr
		c.start(4)
		time.Sleep(eventually)
		h.expectLogged(1, "node 2 answers at the address that node 4 has for voter 3")
		if !h.Linked(2) || h.Linked(3) || !h.Linked(4) {
			t.Errorf("linked with 2: %v, 3: %v, itself: %v", h.Linked(2), h.Linked(3), h.Linked(4))
		}
	})
}

func TestOnlySilentLinksAreDropped(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		followers := c.others(c.leader(0))
		a, b := followers[0], followers[1] // they have nothing to say to each other
		time.Sleep(timeout)
		_, changed := a.Status()
		select {
		case <-changed:
			t.Fatal("an idle link dropped")
		case <-time.After(eventually):
		}
		c.net.Cut(b.name, a.name)
		start := time.Now()
		c.await(4*timeout, "the link drops", func() bool { return !a.Linked(b.id) })
		<-changed
		if time.Since(start) < 2*timeout {
			t.Errorf("dropped after %v", time.Since(start))
		}
		c.net.HealAll()
		c.await(4*timeout, "the link returns", func() bool { return a.Linked(b.id) })
	})
}

func framed(kind frameKind, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(body))), body...)
}

func TestGarbageClosesOnlyItsConnection(t *testing.T) {
	inCluster(t, []ids.Node{1}, func(t *testing.T, c *cluster) {
		c.start(1, 2)
		leader := c.leader(promptly)
		known, _ := runOnLoop(t.Context(), leader.Node, func(l *loop, p promise[clusterIdentity]) { p.resolve(l.cluster, nil) })
		greeting := func(change func(*hello)) []byte {
			h := hello{version: protocolVersion, node: 9, wants: 1, cluster: known}
			change(&h)
			return framed(kindHello, wire.Append(nil, &h))
		}
		good := greeting(func(*hello) {})
		message := func(kind raftpb.MessageType, from uint64) []byte {
			body, _ := proto.Marshal(&raftpb.Message{Type: &kind, From: &from, To: new(raftID(1, leader.directory)), Term: new(uint64(99))})
			return slices.Concat(good, framed(kindRaft, body))
		}
		before := leader.status()
		for name, input := range map[string][]byte{
			"HTTP":                 []byte("GET / HTTP/1.1\r\n\r\n"),
			"Kafka":                {0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 1, 0, 0},
			"call before hello":    framed(kindCall, nil),
			"huge hello":           {byte(kindHello), 0, 1, 0, 0},
			"malformed hello":      framed(kindHello, []byte{0x80}),
			"empty hello":          framed(kindHello, nil),
			"newer version":        greeting(func(h *hello) { h.version++ }),
			"negative id":          greeting(func(h *hello) { h.node = -2 }),
			"the listener's id":    greeting(func(h *hello) { h.node = 1 }),
			"no founders":          greeting(func(h *hello) { h.cluster.initialVoters = nil }),
			"change of identity":   slices.Concat(good, greeting(func(h *hello) { h.node = 8 })),
			"huge frame":           slices.Concat(good, []byte{byte(kindRaft), 0xff, 0, 0, 0}),
			"unknown kind":         slices.Concat(good, framed(99, nil)),
			"malformed message":    slices.Concat(good, framed(kindRaft, []byte{0xff})),
			"another's message":    message(raftpb.MsgHeartbeat, raftID(2, c.host(2).directory)),
			"a forwarded proposal": message(raftpb.MsgProp, raftID(9, [16]byte{})),
		} {
			conn, err := c.net.Host("stranger").Dial(t.Context(), "n1:1")
			if err != nil {
				t.Fatal(err)
			}
			start := time.Now()
			_, _ = conn.Write(input)
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
			synctest.Wait()
			if time.Since(start) != 0 || leader.status() != before || !leader.Linked(2) {
				t.Errorf("%s: closed after %v, leaving %+v", name, time.Since(start), leader.status())
			}
		}
		leader.put("a")
		c.expect(0, "a")
	})
}

func TestFullQueueClosesTheLink(t *testing.T) {
	k := newLink(nil, notDialled)
	frame := make([]byte, maxQueuedBytes/64)
	for i := range 65 {
		if got := k.send(frame); got != (i < 64) {
			t.Fatalf("frame %d queued: %v", i, got)
		}
	}
	select {
	case <-k.closed:
	default:
		t.Error("the link is open, though it has lost a frame")
	}
}
