package config

// Transactions holds the settings of the transaction coordinator.
type Transactions struct{}

var transactionSettings = []setting{}
