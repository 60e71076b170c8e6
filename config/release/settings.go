package release

import (
	_ "embed" // for settings.txt
	"strings"
)

//go:embed settings.txt
var settingsText string

// Resource is something that has settings.
type Resource string

// The resources whose settings have changed.
const (
	Topic  Resource = "topic"
	Broker Resource = "broker"
	Group  Resource = "group"
)

// Setting is one of Kafka's settings as a release has it.
type Setting struct {
	// Lacked says that the release does not have the setting. The other fields are then those of its first release.
	Lacked bool
	// Type is Kafka's name for the type, such as long. If it is empty, the setting is as in 4.4, and the fields below are unset.
	Type    string
	Default *string // nil if there is none
	Dynamic bool
}

// Settings returns by name the settings of a resource that are not the same in every release.
func (r Release) Settings(of Resource) map[string]Setting {
	settings := map[string]Setting{}
	for releases, fields := range lines(settingsText) {
		name, def, hasDefault := strings.Cut(fields[1], "=")
		_, seen := settings[name]
		if Resource(fields[0]) != of || seen && !releases.has(r) {
			continue
		}
		s := Setting{Lacked: !releases.has(r)}
		if len(fields) > 2 {
			s.Type, s.Dynamic = fields[2], fields[3] == "dynamic"
		}
		if hasDefault {
			s.Default = &def
		}
		settings[name] = s
	}
	return settings
}
