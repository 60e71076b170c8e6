package config_test

import (
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/security"
)

func init() { config.LoadChecked = security.Load }
