package timeline

import (
	"strconv"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

func TestGapLastsUntilTheNodeIsBackAndItsEventsKeepTheirTimes(t *testing.T) {
	for cause, down := range map[string]bool{"its node was down": true, "no contact with a controller": false} {
		play(t, metadata.Format2, func(s *story) {
			left, applied := time.Now(), len(s.log)
			if down {
				s.feed.Close()
			}
			time.Sleep(time.Minute)
			elected := time.Now()
			s.elect(3, metadata.ISRElection)
			if open := s.want(Gap, "sees nothing")[0]; !open.Time.Equal(left) || !open.Until.IsZero() || s.InTouch(1) {
				s.t.Errorf("%s: the open gap is %+v", cause, open)
			}

			time.Sleep(time.Minute)
			if down {
				s.start(applied)
			}
			s.catchUp()
			if gap := s.want(Gap, cause)[0]; !gap.Time.Equal(left) || !gap.Until.Equal(time.Now()) || !s.InTouch(1) {
				s.t.Errorf("%s: the gap is %+v", cause, gap)
			}
			if e := s.want(Election, "broker 3 took over as the leader from broker 2")[0]; !e.Time.Equal(elected) || e.Late {
				s.t.Errorf("%s: the election is %+v, and was at %v", cause, e, elected)
			}
		})
	}
}

func TestOnlyALongSilenceOfAllNodesIsAGap(t *testing.T) {
	play(t, metadata.Format2, func(s *story) {
		time.Sleep(minGapSilence)
		s.catchUp()
		s.want(Gap)

		controller := NewFeed(s.Timeline, 1000, time.Second)
		controller.InTouch(true)
		s.feed.Close()
		time.Sleep(time.Hour)
		s.want(Gap)
		controller.Close()
		s.start(len(s.log))
		s.catchUp()

		time.Sleep(minGapSilence + 1)
		s.catchUp() // Nobody has looked meanwhile.
		s.want(Gap, "was down", "no contact")
	})
}

func TestEntryWithoutATimeIsLateOnlyAfterAGap(t *testing.T) {
	play(t, metadata.Format1, func(s *story) {
		s.change(func(p *metadata.Partition) { p.ISR = nodeList{2, 3} })
		time.Sleep(time.Minute)
		s.catchUp()
		s.idle(time.Minute)
		s.change(func(p *metadata.Partition) { p.ISR = nodeList{1, 2, 3} })
		s.catchUp()
		if events := s.want(ISRGrow, "broker 3", "broker 1"); !events[0].Late || events[1].Late {
			s.t.Errorf("the events are %+v", events)
		}
	})
}

func TestSnapshotTellsTheOutcomeAndTheUncleanElections(t *testing.T) {
	for cause, away := range map[string]time.Duration{"no contact": time.Minute, "too far behind": 0} {
		play(t, metadata.Format2, func(s *story) {
			s.goOffline(nodeList{2}, nil)
			s.elect(1, metadata.UncleanElection)
			s.elect(3, metadata.ISRElection)
			s.elect(1, metadata.PreferredElection)
			time.Sleep(away)
			s.catchUpBySnapshot()
			s.want(Gap, cause)
			s.want(Gap, "events are missing")
			for _, e := range s.want(Election, "in an unclean election", "broker 1 became the leader, as the preferred") {
				if !e.Late {
					s.t.Errorf("%+v pretends to know its time", e)
				}
			}
			s.wantCounts(Counts{Elections: 2, UncleanElections: 1})
		})
	}
}

func TestNewProcessTellsNothingFromItsOwnLog(t *testing.T) {
	play(t, metadata.Format2, func(s *story) {
		s.elect(1, metadata.ISRElection)
		s.Timeline = new(Timeline)
		s.start(len(s.log))
		s.join()
		s.want(Gap, "keeps no events of its earlier runs")
		s.want(Election)
		s.wantCounts(Counts{})
	})
}

func TestDroppedEventsLeaveOneGap(t *testing.T) {
	play(t, metadata.Format2, func(s *story) {
		first := s.Events("")
		for i := range maxEvents + 1 - len(first) {
			s.want(Gap)
			s.commit(&metadata.Broker{ID: 3, Epoch: metadata.BrokerEpoch(i + 1)})
			s.catchUp()
		}
		s.want(Gap, "Older events")
		all := s.Events("")
		if last := all[len(all)-1]; len(all) != maxEvents+1 || last.Kind != Gap || !last.Until.Equal(first[len(first)-1].Time) {
			s.t.Errorf("%d events end in %+v", len(all), last)
		}
	})
}

func TestSummaryThatHasLostItsTopicsIsAGapInTheirTimelines(t *testing.T) {
	play(t, metadata.Format2, func(s *story) {
		const topics = 500
		for i := range topics - 1 {
			s.createTopic("other"+strconv.Itoa(i), 1)
		}
		for i := range maxTopicCounts/topics + 1 {
			s.want(Gap)
			s.change(func(p *metadata.Partition) { p.ISR = nodeList{2, 3}[:2-i%2] })
			s.catchUp()
		}
		s.want(Gap, "no longer known whether this topic was among these 500 topics")
	})
}
