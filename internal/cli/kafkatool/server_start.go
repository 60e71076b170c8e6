package kafkatool

import (
	"errors"
	"fmt"
)

// serverStartTool runs a broker as kserve --config FILE does.
func serverStartTool(l *call) error {
	const usage = "FILE [--override NAME=VALUE]..."
	overrides := l.repeated("Set a setting, as NAME=VALUE.", "override")
	daemon := l.Bool("daemon", false, "Not supported.")
	switch err := l.read(usage, 1); {
	case err != nil:
		return err
	case *daemon:
		return errors.New("kserve stays in the foreground: drop -daemon, and end the line with &")
	case len(l.words) == 0:
		return fmt.Errorf("name a properties file: %s", usage)
	}
	args := []string{"serve", "--config=" + l.words[0]}
	for _, pair := range *overrides {
		args = append(args, "--set="+pair)
	}
	return l.Serve(args)
}
