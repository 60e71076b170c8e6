package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// errReference quotes nothing, since the value may be the real password after all.
var errReference = errors.New("is a reference such as $(NAME), $NAME or {{ name }} that nothing has expanded, and would be a secret " +
	"that everybody knows: define it where the value is written, or give the secret itself; " +
	"one that really has this form must come from a config provider")

// isReference reports whether the whole of a value is unmistakably what Kubernetes, a shell or a
// template should have replaced.
func isReference(value string) bool {
	value = strings.TrimSpace(value)
	within := func(opening, closing string) string {
		rest, opened := strings.CutPrefix(value, opening)
		inner, closed := strings.CutSuffix(rest, closing)
		if !opened || !closed {
			return ""
		}
		return inner
	}
	return within("$(", ")") != "" || within("{{", "}}") != "" || isVariableName(within("$", "")) || isVariableName(within("%", "%"))
}

// isVariableName tells CLUSTER_SECRET and password from the rest of a password such as $ecret1 or $K7Q2.
func isVariableName(name string) bool {
	if !isWord(name, "_") || name[0] >= '0' && name[0] <= '9' {
		return false
	}
	endsInSecret := slices.ContainsFunc([]string{"secret", "password", "passwd", "pass", "token", "key"}, func(word string) bool {
		return strings.HasSuffix(dotted("."+name), "."+word)
	})
	return endsInSecret || strings.Contains(name, "_") && name == strings.ToUpper(name)
}

// checkSecretSetting refuses a secret or a password that is a reference.
func checkSecretSetting(v Value) error {
	if !isReference(v.Text) {
		return nil
	}
	s := brokerSetting(v.Name)
	if s == nil || s.kind != password || !s.hasEffect() {
		return nil
	}
	return fmt.Errorf("%s (%s) %w", v.Name, v.Origin, errReference)
}

// hasReference reports whether a password in the JAAS entry of a setting is a reference that no provider gave.
func (d *draft) hasReference(setting string, options map[string]string) bool {
	written, filled := d.written[setting]
	for option, value := range options {
		isPassword := option == "password" || strings.HasPrefix(option, "user_")
		if isPassword && isReference(value) && (!filled || strings.Contains(written, value)) {
			return true
		}
	}
	return false
}
