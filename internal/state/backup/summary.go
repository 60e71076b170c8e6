package backup

import (
	"time"
)

// Summary says what a generation holds. Its JSON form is offered to users.
type Summary struct {
	Generation int       `json:"generation"`
	ClusterID  string    `json:"cluster_id"`
	Began      time.Time `json:"began"`
	Topics     int       `json:"topics"`
	Partitions int       `json:"partitions"`
	Groups     int       `json:"groups"`
	Records    int64     `json:"records"`
	Bytes      int64     `json:"bytes"`
	// Losses are the records that the cluster had lost by then, and that an earlier generation still has.
	Losses []Loss `json:"losses"`
}

func (c *catalog) summary(m *manifest) Summary {
	s, groups := Summary{Generation: m.generation, ClusterID: m.ClusterID, Began: m.Began, Losses: []Loss{}}, map[string]bool{}
	for _, t := range m.Topics {
		if !t.holdsOffsets() {
			s.Topics, s.Partitions = s.Topics+1, s.Partitions+len(t.Partitions)
		}
	}
	for _, at := range partitionsOf(m.Topics...) {
		p := at.partition()
		for _, chunk := range p.Chunks {
			s.Records, s.Bytes = s.Records+chunk.recordsFrom(p.Start), s.Bytes+int64(chunk.Size)
		}
		for _, commit := range p.Commits {
			groups[string(commit.Group)] = true
		}
		for _, state := range p.Shares {
			groups[string(state.Group)] = true
		}
		for _, gap := range c.gapsStillHeld(p.Lost) {
			s.Losses = append(s.Losses, Loss{at.topic.Name, at.index, gap})
		}
	}
	s.Groups = len(groups)
	return s
}
