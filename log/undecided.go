package log

// Undecided returns the producers that have a transaction open, in no order.
func (l *Log) Undecided() (open []Producer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.producers.transactions.ongoing) == 0 {
		return nil
	}
	for _, p := range l.producers.byID {
		if p.inTransaction() {
			open = append(open, p.describe())
		}
	}
	return open
}
