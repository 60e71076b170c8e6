package inspect

import (
	"slices"

	"github.com/kserve-broker/kserve/internal/observe/timeline"
)

// EventList is a page of the timeline, newest first.
type EventList struct {
	Total int `json:"total"`
	// Incomplete means that there is a gap, on this page or on another.
	Incomplete bool             `json:"incomplete"`
	Events     []timeline.Event `json:"events"`
}

// Events returns the events of a topic, or with "" all. A topic that has been deleted keeps them.
func (c *Cluster) Events(topic string, page Page) EventList {
	events := c.Timeline.Events(topic)
	isGap := func(e timeline.Event) bool { return e.Kind == timeline.Gap }
	return EventList{Total: len(events), Incomplete: slices.ContainsFunc(events, isGap), Events: pageOf(events, page)}
}
