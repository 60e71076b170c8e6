package config

import "time"

// Transactions holds the settings of the transaction coordinator.
type Transactions struct {
	MaxTimeout time.Duration

	IDExpiration            time.Duration
	ExpirationCheckInterval time.Duration

	// ResetBelow is the first producer id given out since the cluster was last reset, or 0. The fleet
	// sets it while the node is down.
	ResetBelow int64
	// BeforeReset has, for each partition of __transaction_state, the value of each id's last record before
	// that reset. The fleet sets it together with ResetBelow, and it is never changed in place.
	BeforeReset map[int32]map[string][]byte
}

var transactionSettings = []setting{
	{name: "transaction.max.timeout.ms", kind: integer, def: "900000", check: atLeast(1),
		doc:  "The longest transaction.timeout.ms that a producer may ask for.",
		node: func(d *Draft, v parsed) { d.Transactions.MaxTimeout = v.millis() }},
	{name: "transactional.id.expiration.ms", kind: integer, def: "604800000", check: atLeast(1),
		doc:  "How long a transactional id is remembered after its last transaction.",
		node: func(d *Draft, v parsed) { d.Transactions.IDExpiration = v.millis() }},
	{name: "transaction.remove.expired.transaction.cleanup.interval.ms", kind: integer, def: "3600000", check: atLeast(1),
		doc:  "How often a coordinator looks for expired transactional ids.",
		node: func(d *Draft, v parsed) { d.Transactions.ExpirationCheckInterval = v.millis() }},
}
