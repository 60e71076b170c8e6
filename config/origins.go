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

// take keeps the last value of each setting, however its listener is spelt, and notes those that
// variables gave. A shell's variables are easily forgotten, so it warns where one overrides a file.
func (d *Draft) take(values []source.Value) {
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
	d.FromEnvironment = slices.Compact(d.FromEnvironment)
}

// overriddenBy lists a name, and the weaker ones that stand for the same thing.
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

// shownName leaves out a user's name, which is part of a variable's value.
func shownName(name string) string {
	if strings.HasPrefix(name, UserPrefix) {
		return UserPrefix + "NAME"
	}
	return name
}
