package config

// ConsumerGroups holds the settings of groups that use the consumer protocol (KIP-848).
type ConsumerGroups struct{}

var consumerGroupSettings = []setting{}
