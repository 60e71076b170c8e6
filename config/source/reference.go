package source

import (
	"errors"
	"slices"
	"strings"
)

// ErrReference is the error for a secret that [IsReference]. It lacks a subject, and quotes nothing, since the value
// may be the real password after all.
var ErrReference = errors.New("is a reference such as $(NAME), $NAME or {{ name }} that nothing has expanded, and would be a secret " +
	"that everybody knows: define it where the value is written, or give the secret itself; " +
	"one that really has this form must come from a config provider")

// IsReference reports whether the whole of a value is unmistakably what Kubernetes, a shell or a
// template should have replaced.
func IsReference(value string) bool {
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

// isVariableName reports whether the text after a $ looks like a variable's name, as CLUSTER_SECRET and password do,
// and not like the rest of a password such as $ecret1 or $K7Q2.
func isVariableName(name string) bool {
	if !IsWord(name, "_") || name[0] >= '0' && name[0] <= '9' {
		return false
	}
	endsInSecret := slices.ContainsFunc([]string{"secret", "password", "passwd", "pass", "token", "key"}, func(word string) bool {
		return strings.HasSuffix(Dotted("."+name), "."+word)
	})
	return endsInSecret || strings.Contains(name, "_") && name == strings.ToUpper(name)
}
