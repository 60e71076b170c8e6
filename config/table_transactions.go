package config

import "time"

// Transactions holds the settings of the transaction coordinator.
type Transactions struct {
	MaxTimeout time.Duration

	IDExpiration            time.Duration
	ExpirationCheckInterval time.Duration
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
