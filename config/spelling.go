package config

import (
	"fmt"

	"github.com/kserve-broker/kserve/config/source"
)

// Nearest returns the candidate that a mistyped name most likely stands for.
func Nearest(name string, candidates []string) string { return nearest(name, candidates) }

// CheckClusterDefault checks one default for all brokers. Unlike [AlterCluster], it takes a name
// that is not known for a mistake.
func CheckClusterDefault(name, value string) error {
	if dynamicRow(name) == nil && !holdsLogin(name) {
		return fmt.Errorf("unknown setting %s; %s", source.Quote(name), brokerHint(name))
	}
	return checkDynamic(name, value, true)
}
