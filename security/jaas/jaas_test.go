package jaas

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/textfile"
)

func TestParseJAAS(t *testing.T) {
	for content, want := range map[string]string{
		``:                                   "[]",
		`M required;`:                        "[{M map[]}]",
		`M Required a="1" b = '2' c=x-y.z`:   "[{M map[a:1 b:2 c:x-y.z]}]",
		`M required a="x; //y /*}" b="";`:    "[{M map[a:x; //y /*} b:]}]",
		`M required a="\"\\\q\101\477é\é"`:   `[{M map[a:"\qA'7éé]}]`,
		`M required "user_a@b"=1 user_é@c=2`: "[{M map[user_a@b:1 user_é@c:2]}]",
		"\ufeffM required // x\r\n a=1 /* b=2\n */;\nN optional;": "[{M map[a:1]} {N map[]}]",

		`M a="hunter2";`:              "expected the word required, after the class of a login module, at line 1, column 4",
		"M required\n a=\"hunter2":    "expected a value, between quotes on one line, at line 2, column 4",
		`M required a=“hunter2”;`:     "expected a value, between quotes on one line, at line 1, column 14",
		`M required a=hunter2\"`:      `expected NAME="VALUE" or a semicolon at line 1, column 22`,
		`M required a=my hunter2;`:    `expected NAME="VALUE" or a semicolon at line 1, column 24`,
		`M required a="hunter2"; };`:  "expected the class of a login module at line 1, column 25",
		`KafkaServer { M required; }`: "expected the word required, after the class of a login module, at line 1, column 13",
	} {
		entries, err := Parse(content)
		got := fmt.Sprint(entries)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q:\n got %s\nwant %s", content, got, want)
		}
	}
}

func TestParseJAASFile(t *testing.T) {
	for content, want := range map[string]string{
		"// caf\xe9\nA { M required a=b; /* \xe9 */ };": "map[a: M required a=b;",
		"A {\n M required a=\"caf\xe9\"; };":            "at line 2, column 15, the text is not UTF-8: save the file as UTF-8",
		"A\x00 \x00{\x00}\x00":                          "at line 1, column 1, the text is not UTF-8",
		"\ufeff// x\r\nKafkaServer {\r\nM required a=\"}\";\r\n};\r\nmy_l.KafkaServer{N required}": "map[kafkaserver:\nM required a=\"}\";\n my.l.kafkaserver:N required]",
		"\xff\xfeA\x00{\x00}\x00":    "map[a:]",
		"M required;":                "the start of a section",
		"A {\r\nM required;\r\n":     "the } that ends a section at line 3",
		"A {M required};\na {};":     "no second section",
		"A {\n\nM required a b;\n};": "at line 3",
	} {
		if got := fmt.Sprint(ParseFile(textfile.Decode([]byte(content)))); !strings.Contains(got, want) {
			t.Errorf("%q:\n got %q\nwant %q", content, got, want)
		}
	}
}
