//go:build ecosystem

package browser_test

import (
	"regexp"
	"testing"
)

// forPrograms matches routes, flags, JSON, the names of JSON fields, and Go's own errors.
var forPrograms = regexp.MustCompile(`/api/|/readyz|--[a-z]|[{}]|\b[a-z]+_[a-z]+\b|\b(?i:body|route|parameter|field|JSON|context)\b`)

func TestDialogsSpeakToAPerson(t *testing.T) {
	const huge = "99999999999"
	p := startConsole(t, "--topic=orders:1:2").open(t, "#/")
	p.Allow("status of 4")
	for _, tc := range []struct {
		address, opener, action string
		typed                   []string // labels and their texts
		want                    string
	}{
		{"#/topics", "New topic", "Create", []string{"Name", "orders"}, "choose another name"},
		{"#/topics", "New topic", "Create", []string{"Name", " "}, "name"},
		{"#/topics", "New topic", "Create", []string{"Name", "a", "Partitions", huge}, "out of range for the partitions"},
		{"#/topics/orders/settings", "Change retention.ms", "Save", []string{"Value", "soon"}, "soon"},
		{"#/topics/orders", "Add partitions", "Add", []string{"Partitions in all", "2000000000"}, "partitions"},
		{"#/faults", "Add a rule", "Add rule", []string{"Effect", "delay", "Delay", "soon"}, "no duration"},
		{"#/faults", "Add a rule", "Add rule", []string{"Error", "OOPS"}, "the nearest is"},
		{"#/faults", "Move a leader", "Move", []string{"Topic", "..", "To broker", "1"}, "no topic"},
		{"#/faults", "Move a leader", "Move", []string{"Topic", "orders", "Partition", huge, "To broker", "1"}, "The partition must be"},
	} {
		p.Go(tc.address)
		p.Click(tc.opener)
		for i := 0; i < len(tc.typed); i += 2 {
			p.Fill(tc.typed[i], tc.typed[i+1])
		}
		p.Click(tc.action)
		p.SeeIn("dialog .failure", tc.want)
		var message string
		p.Eval(`document.querySelector('dialog .failure').innerText`, &message)
		if word := forPrograms.FindString(message); word != "" {
			t.Errorf("%s with %q speaks of %q: %s", tc.opener, tc.typed, word, message)
		}
	}
}
