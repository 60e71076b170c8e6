package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
)

// FromVariable names a setting that came from the environment. It holds no part of the value.
type FromVariable struct {
	Setting  string
	Variable string // with its $
}

func (v FromVariable) String() string { return v.Setting + " (" + v.Variable + ")" }

// keepStrongest keeps the last value of each setting, even if the values spell a listener's name differently, and records which
// came from variables. A shell's variables are easily forgotten, so it warns when a variable overrides a file.
func (d *Draft) keepStrongest(values []source.Value) {
	spellings, inFile := map[string]string{}, map[string]source.Value{}
	for _, v := range values {
		if listenerRow(v.Name) != nil {
			delete(d.Given, spellings[source.Dotted(v.Name)])
			spellings[source.Dotted(v.Name)] = v.Name
		}
		if v.IsFromFile() {
			inFile[source.Dotted(v.Name)] = v
		}
		d.Given[v.Name] = v
	}
	for _, name := range slices.Sorted(maps.Keys(d.Given)) {
		v := d.Given[name]
		if !v.IsVariable() {
			continue
		}
		d.FromEnvironment = append(d.FromEnvironment, FromVariable{shownName(name), v.Origin})
		for _, weaker := range overriddenBy(name) {
			lost, found := inFile[source.Dotted(weaker)]
			if found && (weaker != name || strings.TrimSpace(lost.Text) != strings.TrimSpace(v.Text)) {
				d.Warnf("%s overrides %s of %s", v.Origin, shownName(lost.Name), lost.Origin)
			}
		}
	}
	d.FromEnvironment = slices.Compact(d.FromEnvironment) // several users make one entry
}

// overriddenBy lists a name and its weaker synonyms, such as log.retention.hours for log.retention.ms.
func overriddenBy(name string) []string {
	s := settings().broker[name]
	switch {
	case name == "log.dirs":
		return []string{name, "log.dir"}
	case s != nil && slices.Contains(s.family, name):
		return s.family[slices.Index(s.family, name):]
	}
	return []string{name}
}

// shownName hides the NAME of sasl.user.NAME, because that came from a variable's value, and values are not logged.
func shownName(name string) string {
	if strings.HasPrefix(name, UserPrefix) {
		return UserPrefix + "NAME"
	}
	return name
}
