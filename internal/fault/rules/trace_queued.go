package intercept

// Queued takes the events that have come so far, and does not wait for more. The caller must not change their lists.
func (t *Trace) Queued() []Event {
	var events []Event
	for range len(t.events) {
		select {
		case e := <-t.events:
			events = append(events, e)
		default: // another reader has taken it
		}
	}
	return events
}
