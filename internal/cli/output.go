package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/kserve-broker/kserve/base/visible"
)

// Print prints a command's result: as one line of JSON if asJSON is set, and otherwise as the text for people.
func Print[T any](w io.Writer, asJSON bool, result T, text string) error {
	if asJSON {
		return writeVisibleJSON(w, result)
	}
	_, err := io.WriteString(w, text)
	return err
}

// show is Print for a command that has a session.
func show[T any](s *Session, result T, text string) error { return Print(s.Out, s.JSON, result, text) }

// writeVisibleJSON writes one line of JSON that is safe on a terminal.
func writeVisibleJSON[T any](w io.Writer, value T) error {
	var line strings.Builder
	if err := newEncoder(&line).Encode(value); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, visible.JSON(strings.TrimSuffix(line.String(), "\n")))
	return err
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// A Table is rows of cells, of which the first row holds the headings.
type Table [][]string

// NewTable returns a table that has only its headings.
func NewTable(headings ...string) Table { return Table{headings} }

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

func (t Table) String() string { return t.Aligned(0) }

// Aligned gives each column at least minWidth characters. An empty cell becomes a dash, so that fields can be counted.
func (t Table) Aligned(minWidth int) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, minWidth, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(visible.Field(cell), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // Writing to a Builder cannot fail.
	return text.String()
}

// Number formats a number in decimal.
func Number[N int | int16 | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// Optional formats a number, or returns "" if it is not known.
func Optional[N int32 | int64](n *N) string {
	if n == nil {
		return ""
	}
	return Number(*n)
}

// Numbers joins numbers with commas.
func Numbers(ids []int32) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = Number(id)
	}
	return strings.Join(texts, ",")
}

// Count returns a number and a noun, which is in the plural unless the number is 1.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// OrZero returns the value of an optional flag or field, or the zero value if it is not set.
func OrZero[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}

// AsOneWord returns a client's text as one word that cannot steer a terminal or pass for other output.
func AsOneWord(text string) string {
	if text == "" || strings.ContainsAny(text, ` ,"`) || visible.JSON(text) != text {
		return visible.Line(strconv.Quote(text))
	}
	return text
}
