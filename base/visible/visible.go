// Package visible makes untrusted text safe to print on a terminal. It escapes each character that could control the
// terminal, forge a line, reorder a line, or make two different texts look the same. Invisible characters that are part
// of a word's spelling or of an emoji are left alone.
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

// Line escapes text for printing on one line. It uses Go's escapes, such as \t, \x1b and \u202e.
func Line(text string) string { return escape(text, "", asGo) }

// Lines is like Line, but leaves line feeds and tabs unescaped.
func Lines(text string) string { return escape(text, "\n\t", asGo) }

// Field is like Line, but also escapes leading and trailing spaces. It is for text that is printed without quotes.
func Field(text string) string {
	rest := strings.TrimLeft(text, " ")
	middle := strings.TrimRight(rest, " ")
	return strings.Repeat(`\x20`, len(text)-len(rest)) + Line(middle) + strings.Repeat(`\x20`, len(rest)-len(middle))
}

// JSON is like Line, but uses JSON's escapes, so that a single line of JSON keeps its meaning.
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
		previous rune // the previous character, or 0 if that was escaped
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

// isSpelling reports whether the invisible character r changes how its neighbours are drawn, as part of a word or an
// emoji.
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

// isPicture treats any symbol as an emoji, because Go has no table of emoji. utf8.RuneError stands for the end of the
// text.
func isPicture(r rune) bool {
	return r >= utf8.RuneSelf && r != utf8.RuneError && unicode.In(r, unicode.So, unicode.Sm)
}

// joins reports whether a character is of a script that spells words with the joiner and the non-joiner.
func joins(r rune) bool {
	return unicode.In(r, unicode.Arabic, unicode.Syriac, unicode.Nko, unicode.Mongolian, unicode.Devanagari, unicode.Bengali,
		unicode.Gurmukhi, unicode.Gujarati, unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam,
		unicode.Sinhala, unicode.Myanmar, unicode.Khmer)
}
