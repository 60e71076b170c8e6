package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// fillPlaceholders sets up the providers, and replaces the placeholders in what was given.
func (d *draft) fillPlaceholders(values []Value) error {
	var err error
	d.providers, err = NewProviders(values)
	if err != nil {
		return err
	}
	files := propertyFiles{}
	for _, name := range slices.Sorted(maps.Keys(d.given)) {
		v := d.given[name]
		switch {
		case IsProviderSetting(name):
			err = d.checkProviderSetting(v)
		case strings.Contains(name, "${"):
			err = fmt.Errorf("%s: the name of a setting or a user has a ${, but only values are filled in: write the name out", v.Origin)
		case !hasPlaceholder(v.Text):
			err = checkSecretSetting(v)
		case strings.HasPrefix(v.Origin, "$") && brokerSetting(name) == nil:
			// Such a variable sets nothing, and may hold the very secret that a placeholder reads.
		default:
			err = d.fillSetting(v, files)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) fillSetting(v Value, files propertyFiles) error {
	filled, err := d.providers.fillAll(v.Name, v.Text, files)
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
		d.given[v.Name] = Value{v.Name, filled, v.Origin}
	}
	return nil
}

// Fill fills in a value that does not pass through [Load], by the same rules. An error starts with the subject.
func (n *Node) Fill(subject, value string) (string, error) {
	filled, err := n.providers.fillAll("", value, propertyFiles{})
	if err != nil {
		return "", fmt.Errorf("%s %w", subject, err)
	}
	return filled, nil
}

// FillSecret is [Node.Fill] for a token, which must not be a reference that nothing has expanded.
func (n *Node) FillSecret(subject, value string) (string, error) {
	if isReference(value) {
		return "", fmt.Errorf("%s %w", subject, errReference)
	}
	return n.Fill(subject, value)
}

// checkProviderSetting refuses a setting that no provider reads. It may be a misspelt limit, without
// which a provider reads anything.
func (d *draft) checkProviderSetting(v Value) error {
	name := dotted(v.Name)
	if name == configProviders || strings.HasSuffix(name, providerClass) {
		return nil
	}
	for given := range d.given {
		prefix, isClass := strings.CutSuffix(dotted(given), providerClass)
		if !isClass || !strings.HasPrefix(name, prefix+".") {
			continue
		}
		p := d.providers.named(strings.TrimPrefix(prefix, configProviders+"."))
		if p == nil || !p.isBuiltIn() || name == prefix+p.limit() {
			return nil
		}
	}
	return fmt.Errorf("%s (%s) is no setting of a config provider: beside its %s.NAME%s, one of files takes %[3]s.NAME%[5]s, "+
		"and one of variables %[3]s.NAME%[6]s", v.Name, v.Origin, configProviders, providerClass, allowedPaths, allowlistPattern)
}

// asWritten returns the static settings with their placeholders in the place of what those gave.
func (n *Node) asWritten(static Overrides) Overrides {
	if n.written == nil {
		return static
	}
	shown := maps.Clone(static)
	maps.Copy(shown, n.written)
	return shown
}

// conceal takes out of a message about a setting what it may repeat of a value that a provider gave.
func (d *draft) conceal(name, message string) string {
	if _, filled := d.written[name]; !filled {
		return message
	}
	const hidden = "(not shown)"
	if s := brokerSetting(name); s == nil || s.kind != password { // no message quotes a password
		message = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\.\.\.)?|`+"(?s:`.*`)").ReplaceAllString(message, hidden)
	}
	// A shorter value is no secret, and may be a part of any word.
	if value := strings.TrimPrefix(strings.TrimSpace(d.given[name].Text), "file:"); len(value) > 3 {
		message = strings.ReplaceAll(message, value, hidden)
	}
	return message
}
