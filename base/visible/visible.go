// Package visible prepares other people's text for a terminal. It escapes each character that could
// command the terminal, forge a line, reorder one, or make two texts look the same. Invisible
// characters that spell a word or an emoji are left alone.
package visible

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	nonJoiner     = '\u200c'
	joiner        = '\u200d'
	textStyle     = '\ufe0e'
	emojiStyle    = '\ufe0f'
	keycap        = '\u20e3'
	brailleBlank  = '\u2800'
	firstSkinTone = '\U0001f3fb'
	lastSkinTone  = '\U0001f3ff'
)

// Line escapes as Go does, as in \t, \x1b and \u202e.
func Line(text string) string { return escape(text, "", asGo) }

// Lines is Line for a text that keeps its line feeds and tabs.
func Lines(text string) string { return escape(text, "\n\t", asGo) }

// Field is Line for a text whose ends are not marked, and so it also escapes the spaces there.
func Field(text string) string {
	rest := strings.TrimLeft(text, " ")
	middle := strings.TrimRight(rest, " ")
	return strings.Repeat(`\x20`, len(text)-len(rest)) + Line(middle) + strings.Repeat(`\x20`, len(rest)-len(middle))
}

// JSON escapes as JSON does, so that JSON on one line keeps its meaning.
func JSON(text string) string { return escape(text, "", asJSON) }

func asGo(char string) string { return strings.Trim(strconv.QuoteToASCII(char), `"`) }

func asJSON(char string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(char)) {
		fmt.Fprintf(&escaped, `\u%04x`, unit)
	}
	return escaped.String()
}

// escape replaces each character that is hidden and not among those kept, and each byte that is not UTF-8.
func escape(text, kept string, spell func(char string) string) string {
	var (
		safe     strings.Builder
		previous rune // or 0 after one that was escaped
	)
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		text = text[size:]
		next, _ := utf8.DecodeRuneInString(text)
		if !utf8.ValidString(char) || isHidden(r) && !strings.ContainsRune(kept, r) && !isSpelling(previous, r, next) {
			safe.WriteString(spell(char))
			previous = 0
			continue
		}
		safe.WriteString(char)
		previous = r
	}
	return safe.String()
}

func isHidden(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r)
	}
	return !unicode.IsPrint(r) || r == brailleBlank || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// isSpelling reports whether an invisible character shapes the ones around it.
func isSpelling(previous, r, next rune) bool {
	switch {
	case r == joiner && isPicture(next):
		return isPicture(previous) || previous == emojiStyle || previous >= firstSkinTone && previous <= lastSkinTone
	case r == joiner, r == nonJoiner:
		return joins(previous) && joins(next)
	case r == textStyle, r == emojiStyle:
		return isPicture(previous) || next == keycap && strings.ContainsRune("0123456789#*", previous)
	}
	return unicode.Is(unicode.Variation_Selector, r) && unicode.Is(unicode.Ideographic, previous)
}

// isPicture takes any symbol for an emoji, since Go has no table of those. The error rune stands for the end of the text.
func isPicture(r rune) bool {
	return r >= utf8.RuneSelf && r != utf8.RuneError && unicode.In(r, unicode.So, unicode.Sm)
}

// joins reports whether a character is of a script that spells words with the joiner and the non-joiner.
func joins(r rune) bool {
	return unicode.In(r, unicode.Arabic, unicode.Syriac, unicode.Nko, unicode.Mongolian, unicode.Devanagari, unicode.Bengali,
		unicode.Gurmukhi, unicode.Gujarati, unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam,
		unicode.Sinhala, unicode.Myanmar, unicode.Khmer)
}
