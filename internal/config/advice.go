package config

import "strings"

// RepairLine returns the command that checks a data directory, as a shell takes it.
func RepairLine(dataDir string) string {
	if strings.ContainsAny(dataDir, " \t\n\"'$&()*;<>?[]`|#!{}") {
		dataDir = "'" + strings.ReplaceAll(dataDir, "'", `'\''`) + "'"
	}
	return "kserve repair --data-dir " + dataDir
}

// RepairAdvice is the remedy with which an error about a damaged data directory ends.
func RepairAdvice(dataDir string) string {
	return "with the node stopped, run `" + RepairLine(dataDir) + "`, which changes nothing and says how to go on"
}
