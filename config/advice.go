package config

import (
	"path/filepath"
	"strings"
	"unicode"
)

// ShellWord quotes a text, if need be, so that a shell takes it as one word and expands nothing in it.
func ShellWord(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(plainMarks, r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// plainMarks mean nothing to a shell. They include the system's separator, which is a backslash on Windows.
const plainMarks = "_-+.,:@/" + string(filepath.Separator)

// DataDirFlag returns the flag that names a data directory, as a shell takes it.
func DataDirFlag(dataDir string) string {
	if strings.HasPrefix(dataDir, "-") {
		dataDir = "./" + dataDir // or it would be taken for a flag
	}
	return "--data-dir " + ShellWord(dataDir)
}

// RepairLine returns the command that checks a data directory.
func RepairLine(dataDir string) string { return "kserve repair " + DataDirFlag(dataDir) }

// RepairAdvice is the remedy with which an error about a damaged data directory ends.
func RepairAdvice(dataDir string) string {
	return "with the node stopped, run `" + RepairLine(dataDir) + "`, which changes nothing and says how to go on"
}

// UncleanElectionLine returns the command that elects a topic's leaders without the brokers that it waits for.
func UncleanElectionLine(topic string) string {
	if strings.HasPrefix(topic, "-") {
		return "kserve topics elect --unclean -- " + ShellWord(topic)
	}
	return "kserve topics elect " + ShellWord(topic) + " --unclean"
}
