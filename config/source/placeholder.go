package source

import (
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"strings"
)

// A placeholder is a ${...} within a value. Config providers fill in those of the form ${PROVIDER:[PATH:]KEY}.
type placeholder struct {
	start, end          int    // where it stands in the value
	text                string // all of it
	provider, path, key string // all empty if it has no colon
}

// placeholdersIn finds each ${...}. An unclosed ${ counts too if NAME: follows it, because a placeholder with a
// forgotten brace must not become a password.
func placeholdersIn(value string) iter.Seq[placeholder] {
	return func(yield func(placeholder) bool) {
		for at := 0; ; {
			before, rest, ok := strings.Cut(value[at:], "${")
			if !ok {
				return
			}
			inner, after, closed := strings.Cut(rest, "}")
			p := placeholder{start: at + len(before), end: len(value) - len(after)}
			p.text = value[p.start:p.end]
			if provider, reference, ok := strings.Cut(inner, ":"); ok {
				p.provider = provider
				p.path, p.key = splitReference(reference)
			}
			if (closed || IsWord(p.provider, "-_.")) && !yield(p) {
				return
			}
			at = p.end
		}
	}
}

// splitReference parts [PATH:]KEY at its first colon, other than that of a Windows drive.
func splitReference(reference string) (path, key string) {
	volume := filepath.VolumeName(reference)
	path, key, ok := strings.Cut(reference[len(volume):], ":")
	if !ok {
		return "", reference
	}
	return volume + path, key
}

func firstPlaceholder(value string) placeholder {
	for p := range placeholdersIn(value) {
		return p
	}
	return placeholder{}
}

// HasPlaceholder reports whether a value has a ${...}.
func HasPlaceholder(value string) bool { return firstPlaceholder(value).text != "" }

// IsOnePlaceholder reports whether a value is a single placeholder, with no text around it.
func IsOnePlaceholder(value string) bool {
	return firstPlaceholder(value).text == strings.TrimSpace(value)
}

// CanFill reports whether the first placeholder in a value names one of the providers.
func (ps Providers) CanFill(value string) bool {
	return ps.named(firstPlaceholder(value).provider) != nil
}

// RefusePlaceholder refuses a placeholder or an unexpanded reference in a password that does not pass through config
// providers. The error lacks a subject.
func RefusePlaceholder(password string) error {
	if HasPlaceholder(password) {
		return fmt.Errorf("has a ${...}, which is not filled in here: give the user as %sNAME, with a config provider", userPrefix)
	}
	if IsReference(password) {
		return ErrReference
	}
	return nil
}

// checkForm checks a placeholder that names a provider.
func (p placeholder) checkForm() error {
	switch {
	case !strings.HasSuffix(p.text, "}"):
		return errors.New("has a placeholder that is not closed: end it with }")
	case strings.Contains(p.text[len("${"):], "${"):
		return errors.New("has one placeholder inside another, which is not filled in: write the path and the key out")
	}
	return nil
}

// errNoProvider quotes nothing, since what looks like a placeholder may be a piece of a password.
var errNoProvider = fmt.Errorf("has a ${...} that no config provider fills in: write ${PROVIDER:PATH:KEY} or ${PROVIDER:VARIABLE}, "+
	"and name PROVIDER in %s where the broker is started; a value that really holds ${ must itself come from a provider", configProviders)

// FillAll is [Providers.Fill], but refuses a ${...} that names none of the providers. If such a text stayed, it could
// become a password that everybody knows who has seen the settings. A ${group} in principal rules is the one
// exception.
func (ps Providers) FillAll(setting, value string, files FileCache) (string, error) {
	for p := range placeholdersIn(value) {
		namesGroup := strings.HasSuffix(setting, "ssl.principal.mapping.rules") && IsWord(strings.Trim(p.text, "${}"), "_")
		if ps.named(p.provider) == nil && !namesGroup {
			return "", errNoProvider
		}
	}
	return ps.fill(value, files)
}

// Fill replaces the placeholders that name one of the providers, and leaves any other as it is, as
// Kafka does. What a provider gives is not searched for placeholders. An error lacks a subject, and
// holds nothing that was read.
func (ps Providers) Fill(value string) (string, error) { return ps.fill(value, FileCache{}) }

func (ps Providers) fill(value string, files FileCache) (string, error) {
	var filled strings.Builder
	at := 0
	for p := range placeholdersIn(value) {
		provider := ps.named(p.provider)
		if provider == nil {
			continue
		}
		if err := p.checkForm(); err != nil {
			return "", err
		}
		text, err := provider.get(p.path, p.key, files)
		switch {
		case err != nil:
			return "", fmt.Errorf("cannot be filled in at %s: %w", Quote(p.text), err)
		case strings.TrimSpace(text) == "":
			// An empty value would switch many protections off.
			return "", fmt.Errorf("cannot be filled in at %s: the value there is empty: give it one", Quote(p.text))
		case filled.Len()+len(text) > maxFileBytes:
			return "", fmt.Errorf("has more than %d bytes once it is filled in: shorten it", maxFileBytes)
		}
		filled.WriteString(value[at:p.start] + text)
		at = p.end
	}
	return filled.String() + value[at:], nil
}
