package inspect

import "github.com/kserve-broker/kserve/internal/timeline"

// EventList is a page of the timeline, newest first.
type EventList struct {
	Total  int              `json:"total"`
	Events []timeline.Event `json:"events"`
}

// Events returns the events of a topic, or with "" all. A topic that has been deleted keeps them.
func (c *Cluster) Events(topic string, page Page) EventList {
	events := c.Timeline.Events(topic)
	return EventList{len(events), cut(events, page)}
}
