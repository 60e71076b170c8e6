package config

import (
	_ "embed" // for manual.md
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

//go:generate go run ./genmanual ../docs/configuration.md

// manualFrame is the manual's prose, with a {{name}} where each table goes.
//
//go:embed manual.md
var manualFrame string

// Manual returns docs/configuration.md as the table of settings has it.
func Manual() string {
	var brokers, topics, groups chapter
	for _, name := range brokerNames() {
		s := plainSetting(name)
		brokers.add(s, s.def, s.changes(), s.doc)
	}
	for _, name := range slices.Sorted(maps.Keys(settings().topic)) {
		s := settings().topic[name]
		topics.add(s, s.def, code(s.broker), s.doc)
	}
	for _, s := range groupOverrides {
		if parent := brokerSetting(s.broker); parent != nil {
			s.def, s.doc, s.node = parent.def, parent.doc, parent.node
		}
		groups.add(&s, s.def, code(s.broker), s.doc)
	}
	return strings.NewReplacer(
		"{{brokers}}", brokers.table("Changes"), "{{no effect brokers}}", brokers.noEffectList(),
		"{{topics}}", topics.table("Default from"), "{{no effect topics}}", topics.noEffectList(),
		"{{groups}}", groups.table("Default from"), "{{no effect groups}}", groups.noEffectList(),
	).Replace(manualFrame)
}

// changes returns a broker setting's entry in the manual's column Changes.
func (s *setting) changes() string {
	if isLoginSecret(s.name) {
		return "restart"
	}
	return [...]string{readOnly: "restart", listenerOnly: "listener", perBroker: "broker", clusterWide: "cluster"}[updateModeOf(s.name)]
}

// chapter collects the settings of one kind of resource.
type chapter struct {
	rows     []string
	noEffect []string
}

// add gives a setting a row if it has an effect, or if it has a check that refuses what kserve cannot do. It lists any
// other as having no effect.
func (c *chapter) add(s *setting, def, column, doc string) {
	if !s.hasEffect() && (s.check == nil || doc == "" || s.broker != "" || s.family != nil) {
		c.noEffect = append(c.noEffect, code(s.name))
		return
	}
	switch def {
	case null:
		def = "unset"
	case "":
		def = "empty"
	default:
		def = code(def)
	}
	doc = strings.NewReplacer("|", `\|`, "*", `\*`, "_", `\_`, "<", `\<`).Replace(doc)
	if s.perListener {
		doc += " It can be set for each listener."
	}
	if !s.hasEffect() {
		doc += " Beyond that check it has no effect."
	}
	c.rows = append(c.rows, fmt.Sprintf("| %s | %s | %s | %s | %s |", code(s.name), strings.ToLower(s.kind.String()), def, column, doc))
}

func (c *chapter) table(column string) string {
	return "| Setting | Type | Default | " + column + " | Meaning |\n|---|---|---|---|---|\n" + strings.Join(c.rows, "\n")
}

// noEffectList wraps the names, so that a change to the list is a small one in the file.
func (c *chapter) noEffectList() string {
	line := regexp.MustCompile(`(.{1,120}) `)
	return strings.TrimSpace(line.ReplaceAllString(strings.Join(c.noEffect, ", ")+" ", "$1\n"))
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
