package config

import "testing"

func TestSuggestedCommandsKeepANameAsOneArgument(t *testing.T) {
	for _, tc := range []struct{ got, want string }{
		{RepairLine("/srv/kafka-1.data"), "kserve repair --data-dir /srv/kafka-1.data"},
		{RepairLine("it's $HOME"), `kserve repair --data-dir 'it'\''s $HOME'`},
		{RepairLine("~data"), "kserve repair --data-dir '~data'"},
		{RepairLine("-data"), "kserve repair --data-dir ./-data"},
		{ShellWord(""), "''"},
		{UncleanElectionLine("orders"), "kserve topics elect orders --unclean"},
		{UncleanElectionLine("--json"), "kserve topics elect --unclean -- --json"},
	} {
		if tc.got != tc.want {
			t.Errorf("got %s, want %s", tc.got, tc.want)
		}
	}
}
