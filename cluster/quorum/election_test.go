package quorum

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
)

func TestKilledLeaderIsReplacedPromptly(t *testing.T) {
	for name, voters := range map[string][]ids.Node{"three": {1, 2, 3}, "five": {1, 2, 3, 4, 5}} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, voters, func(_ *testing.T, c *cluster) {
				c.start(append(voters, 9)...)
				for _, a := range c.hosts {
					for _, b := range c.hosts {
						c.net.Delay(a.name, b.name, time.Duration(a.id)*200*time.Microsecond)
					}
				}
				items := numbered(6, 1)
				for i, item := range items {
					time.Sleep(timeout)
					old := c.leader(0)
					old.kill()
					c.leader(promptly).put(item)
					c.start(old.id)
					c.expect(promptly, items[:i+1]...)
				}
			})
		})
	}
}

func TestFailoverWhenTheFirstInLineIsBehind(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		old := c.leader(0)
		behind, ahead := c.others(old)[0], c.others(old)[1]
		behind.kill()
		old.put("a")
		old.kill()
		c.start(behind.id)
		if got := c.leader(promptly); got != ahead {
			t.Errorf("%s leads", got.name)
		}
		c.expect(0, "a")
	})
}

func TestFailoverWhenTheListenerOutlivesTheLinks(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		old := c.leader(0)
		old.kill()
		if _, err := c.net.Host(old.name).Listen(":1"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Millisecond)
		c.net.Host(old.name).Reset()
		c.leader(promptly)
	})
}

func TestLeaderThatRestartsAtOnceCostsNoTimeout(t *testing.T) {
	for _, wipe := range []bool{false, true} {
		inTrio(t, func(_ *testing.T, c *cluster) {
			old := c.leader(0)
			old.kill()
			if wipe {
				old.wipe()
			}
			c.start(old.id) // before any redial can be refused
			c.leader(promptly)
		})
	}
}

func TestSlowDisksDoNotSpoilAFailover(t *testing.T) {
	inTrio(t, func(_ *testing.T, c *cluster) {
		for _, h := range c.running() {
			h.disk.Intercept(func(op vfs.Op, _ string) error {
				if op == vfs.OpSync {
					time.Sleep(40 * time.Millisecond)
				}
				return nil
			})
		}
		c.leader(0).kill()
		c.leader(timeout * 8 / 10)
	})
}

func TestRelinkingDoesNotUnseatTheLeader(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		leader := c.leader(0)
		before := leader.status()
		follower := c.others(leader)[0]
		c.net.ResetBetween(leader.name, follower.name)
		leader.put("a")
		c.expect(10*time.Millisecond, "a")
		follower.kill()
		leader.put("b")
		c.start(follower.id)
		c.expect(10*time.Millisecond, "a", "b")
		time.Sleep(eventually)
		if after := leader.status(); after != before {
			t.Errorf("%+v became %+v", before, after)
		}
	})
}

func TestProposalOfADeposedLeaderFails(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		old := c.leader(0)
		term := old.status().Term
		for name, err := range map[string]error{
			"earlier term": second(old.Propose(t.Context(), term-1, []byte("x"))),
			"later term":   second(old.Propose(t.Context(), term+1, []byte("x"))),
			"follower":     second(c.others(old)[0].Propose(t.Context(), term, []byte("x"))),
		} {
			if !errors.Is(err, ErrNotLeader) {
				t.Errorf("%s: %v", name, err)
			}
		}
		c.isolate(old)
		if err := old.try(eventually, "lost"); !errors.Is(err, ErrNotLeader) {
			t.Errorf("cut off: %v", err)
		}
		c.leader(eventually, c.others(old)...).put("a")
		c.net.HealAll()
		c.expect(eventually, "a")
	})
}

// The paused leader wakes to one batch of messages that deposes it, overwrites its entry and
// commits the replacement.
func TestProposalIsNotConfusedWithItsReplacement(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		old := c.leader(0)
		followers := c.others(old)
		for _, f := range followers {
			c.net.Cut(old.name, f.name)
		}
		result := make(chan error)
		go func() { result <- old.try(eventually, "lost") }()
		synctest.Wait()
		wake := make(chan struct{})
		if err := old.post(t.Context(), func(*loop) { <-wake }); err != nil {
			t.Fatal(err)
		}
		for _, f := range followers {
			_ = f.post(t.Context(), (*loop).forgetLeader)
		}
		leader := c.leader(promptly, followers...)
		_ = leader.post(t.Context(), func(l *loop) { l.resume(old.id) })
		synctest.Wait()
		close(wake)
		if err := <-result; !errors.Is(err, ErrNotLeader) {
			t.Errorf("got %v", err)
		}
	})
}

func second[T any](_ T, err error) error { return err }

func TestTransferLeadership(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		old := c.leader(0)
		behind, ahead := c.others(old)[0], c.others(old)[1]
		c.start(4)
		c.net.Cut(old.name, behind.name)
		old.put("a")
		start := time.Now()
		behind.TransferLeadership(t.Context())
		old.TransferLeadership(t.Context())
		if s := old.status(); s.Leader != ahead.id || time.Since(start) != 0 {
			t.Errorf("after %v: %+v, want leader %d at once", time.Since(start), s, ahead.id)
		}
	})
}

// The heir is busy, so it finds a membership change committed and its turn come, all at once.
func TestTransferLeadershipRightAfterAMemberHasJoined(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		old := c.leader(0)
		other, heir := c.others(old)[0], c.others(old)[1]
		c.net.Cut(old.name, other.name)
		c.net.Cut(heir.name, old.name)
		c.start(4)
		synctest.Wait() // the heir has the change, and its acknowledgement is held
		wake := make(chan struct{})
		if err := heir.post(t.Context(), func(*loop) { <-wake }); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		c.net.Heal(heir.name, old.name)
		c.expectMembers(0, "1 2 3 (4)")
		go old.TransferLeadership(t.Context())
		synctest.Wait()
		close(wake)
		synctest.Wait()
		if !heir.status().Leading {
			t.Errorf("the heir has %+v", heir.status())
		}
	})
}

func TestTransferLeadershipThatCannotSucceed(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		leader := c.leader(0)
		c.isolate(leader)
		start := time.Now()
		leader.TransferLeadership(t.Context())
		if time.Since(start) != timeout {
			t.Errorf("cut off: took %v", time.Since(start))
		}
	})
	inCluster(t, []ids.Node{1}, func(t *testing.T, c *cluster) {
		c.start(1, 2)
		leader := c.leader(promptly)
		start := time.Now()
		leader.TransferLeadership(t.Context())
		if time.Since(start) != 0 || !leader.status().Leading {
			t.Errorf("sole voter: %+v after %v", leader.status(), time.Since(start))
		}
	})
}

func TestCallWaitsForALeaderAndReachesIt(t *testing.T) {
	inCluster(t, []ids.Node{1, 2, 3}, func(t *testing.T, c *cluster) {
		c.start(1, 2, 4)
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		if _, err := c.host(4).Call(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with no leader: %v", err)
		}
		c.start(3)
		type answer struct {
			from ids.Node
			n    int
			text []byte
			err  error
		}
		answers := make(chan answer, 400)
		for n := range cap(answers) {
			h := c.running()[n%4]
			go func() {
				text, err := h.Call(t.Context(), fmt.Append(nil, n))
				answers <- answer{h.id, n, text, err}
			}()
		}
		leader := c.leader(timeout)
		for range cap(answers) {
			if a := <-answers; a.err != nil || string(a.text) != fmt.Sprintf("%d from %d at %d", a.n, a.from, leader.id) {
				t.Fatalf("call %d from %d: %q, %v", a.n, a.from, a.text, a.err)
			}
		}
	})
}

func TestCallEndsWithTheLeadershipOrTheLink(t *testing.T) {
	for name, end := range map[string]func(*cluster, *host){
		"leader killed": func(_ *cluster, leader *host) { leader.kill() },
		"handover":      func(c *cluster, leader *host) { leader.TransferLeadership(c.t.Context()) },
		"link reset":    func(c *cluster, leader *host) { c.net.ResetBetween(leader.name, "n4") },
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, []ids.Node{1, 2, 3}, func(t *testing.T, c *cluster) {
				for id := range ids.Node(3) {
					c.host(id + 1).serve = func(_ ids.Node, request []byte, reply func([]byte, error)) {
						if string(request) == "fail" {
							reply(nil, errors.New("no"))
						} else if string(request) != "hang" {
							reply(request, nil)
						}
					}
				}
				c.start(1, 2, 3, 4)
				leader, caller := c.leader(promptly), c.host(4)
				for _, h := range []*host{leader, caller} {
					if _, err := h.Call(t.Context(), []byte("fail")); !errors.Is(err, ErrNotLeader) {
						t.Errorf("refused call from %s: %v", h.name, err)
					}
				}
				result := make(chan error)
				go func() { result <- second(caller.Call(t.Context(), []byte("hang"))) }()
				synctest.Wait()
				start := time.Now()
				end(c, leader)
				if err := <-result; !errors.Is(err, ErrNotLeader) {
					t.Errorf("got %v", err)
				}
				if got, err := caller.Call(t.Context(), []byte("again")); string(got) != "again" || time.Since(start) > promptly {
					t.Errorf("the next call: %q, %v after %v", got, err, time.Since(start))
				}
			})
		})
	}
}

// Two voters have two links, so a leader's first append can overtake the pre-vote with which its campaign began.
func TestLatePreVoteDoesNotUnseatItsWinner(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		follower := c.others(c.leader(0))[0]
		kept, err := runOnLoop(t.Context(), follower.Node, func(l *loop, p promise[bool]) {
			winner, term := l.leader(), l.store.hard.term+1
			for _, kind := range []raftpb.MessageType{raftpb.MsgApp, raftpb.MsgPreVote} {
				l.step(winner, &raftpb.Message{Type: kind.Enum(), From: &winner, To: &l.self, Term: &term})
			}
			p.resolve(l.leader() == winner, nil)
		})
		if err != nil || !kept {
			t.Errorf("the follower kept its leader: %v, error %v", kept, err)
		}
	})
}
