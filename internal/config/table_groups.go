package config

// Groups holds the settings of the group coordinator.
type Groups struct{}

var groupSettings = []setting{}
