package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
)

var providerSettings = []setting{
	{name: "config.providers", kind: list, byName: true,
		doc: "The names of the config providers, which fill in placeholders in the other settings from files and variables."},
}

// fillPlaceholders sets up the providers, and replaces the placeholders in what was given.
func (d *Draft) fillPlaceholders(values []source.Value) error {
	var err error
	d.providers, err = source.NewProviders(values)
	if err != nil {
		return err
	}
	files := source.FileCache{}
	for _, name := range slices.Sorted(maps.Keys(d.Given)) {
		v := d.Given[name]
		switch {
		case source.IsProviderSetting(name):
			err = d.providers.CheckSetting(v, d.Given)
		case strings.Contains(name, "${"):
			err = fmt.Errorf("%s: the name of a setting or a user has a ${, but only values are filled in: write the name out", v.Origin)
		case !source.HasPlaceholder(v.Text):
			err = checkSecretSetting(v)
		case strings.HasPrefix(v.Origin, "$") && brokerSetting(name) == nil:
			// This variable is no known setting. It may hold a secret that a placeholder reads, and that secret may
			// contain ${.
		default:
			err = d.fillSetting(v, files)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Draft) fillSetting(v source.Value, files source.FileCache) error {
	filled, err := d.providers.FillAll(v.Name, v.Text, files)
	switch {
	case err != nil && brokerSetting(v.Name) == nil:
		return fmt.Errorf("%s: the setting %s %w", v.Origin, quoteName(v), err)
	case err != nil:
		return fmt.Errorf("%s (%s) %w", v.Name, v.Origin, err)
	case filled != v.Text:
		if d.written == nil {
			d.written = map[string]string{}
		}
		d.written[v.Name] = strings.TrimSpace(v.Text)
		d.Given[v.Name] = source.Value{Name: v.Name, Text: filled, Origin: v.Origin}
	}
	return nil
}

// Fill fills in a value that does not pass through [Load], by the same rules. An error starts with the subject.
func (n *Node) Fill(subject, value string) (string, error) {
	filled, err := n.providers.FillAll("", value, source.FileCache{})
	if err != nil {
		return "", fmt.Errorf("%s %w", subject, err)
	}
	return filled, nil
}

// FillSecret is [Node.Fill] for a token, which must not be a reference that nothing has expanded.
func (n *Node) FillSecret(subject, value string) (string, error) {
	if source.IsReference(value) {
		return "", fmt.Errorf("%s %w", subject, source.ErrReference)
	}
	return n.Fill(subject, value)
}

// Written returns a setting's value as the user wrote it if providers have filled it in, and otherwise "".
func (d *Draft) Written(name string) string { return d.written[name] }

// asWritten returns the static settings with their placeholders instead of the values that providers filled in.
func (n *Node) asWritten(static Overrides) Overrides {
	if n.written == nil {
		return static
	}
	shown := maps.Clone(static)
	maps.Copy(shown, n.written)
	return shown
}

// Conceal removes from a message about a setting anything that may repeat a value which a config provider gave.
func (d *Draft) Conceal(name, message string) string {
	if _, filled := d.written[name]; !filled {
		return message
	}
	const hidden = "(not shown)"
	if s := brokerSetting(name); s == nil || s.kind != password { // no message quotes a password
		message = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\.\.\.)?|`+"(?s:`.*`)").ReplaceAllString(message, hidden)
	}
	// A value of up to three bytes is no secret, and would match parts of the message's own words.
	if value := strings.TrimPrefix(strings.TrimSpace(d.Given[name].Text), "file:"); len(value) > 3 {
		message = strings.ReplaceAll(message, value, hidden)
	}
	return message
}

// checkSecretSetting refuses a secret or a password that is a reference.
func checkSecretSetting(v source.Value) error {
	if !source.IsReference(v.Text) {
		return nil
	}
	s := brokerSetting(v.Name)
	if s == nil || s.kind != password || !s.hasEffect() {
		return nil
	}
	return fmt.Errorf("%s (%s) %w", v.Name, v.Origin, source.ErrReference)
}
