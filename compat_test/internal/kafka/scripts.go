package kafka

import (
	"os"
	"path/filepath"
	"strings"
)

// WriteScripts puts scripts with the names of Kafka's own into dir, for the manual's examples.
func WriteScripts(dir string) error {
	for name, p := range map[string]Program{"kafka-topics.sh": Topics, "kafka-configs.sh": Configs, "kafka-acls.sh": ACLs} {
		line, err := p.commandLine(lightJVM)
		if err != nil {
			return err
		}
		for i, word := range line {
			line[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		script := "#!/bin/sh\nexec " + strings.Join(line, " ") + ` "$@"` + "\n"
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700); err != nil {
			return err
		}
	}
	return nil
}
