package cli

import (
	"bufio"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestRecordsAreEscapedForATerminalAlone(t *testing.T) {
	const value = "a\u009b\u202e\nb "
	asTool := func(r *kgo.Record) string { return string(r.Value) + "\n" }
	for name, tc := range map[string]struct {
		command        Consume
		terminal, pipe string
	}{
		"bare values":            {terminal: `a\u009b\u202e\nb\x20` + "\n", pipe: value + "\n"},
		"kafka-console-consumer": {Consume{Format: asTool}, `a\u009b\u202e` + "\nb \n", value + "\n"},
		"JSON": {
			Consume{Connection: Connection{JSON: true}},
			`"value":"a\u009b\u202e\nb ","headers":[]}` + "\n", "\"value\":\"a\u009b\u202e" + `\nb ","headers":[]}` + "\n",
		},
	} {
		for isTerminal, want := range map[bool]string{true: tc.terminal, false: tc.pipe} {
			var out strings.Builder
			r := reader{Consume: &tc.command, out: bufio.NewWriter(&out), escape: isTerminal}
			r.print(kgo.StringRecord(value))
			if err := r.out.Flush(); err != nil || !strings.HasSuffix(out.String(), want) {
				t.Errorf("%s, to a terminal %t: got %+q, %v; want it to end in %+q", name, isTerminal, &out, err, want)
			}
		}
	}
}
