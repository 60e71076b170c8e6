package cli

import "os"

// isTerminal reports whether a file, which may be nil, is a terminal. It is also true for other character devices, which
// does no harm.
func isTerminal(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
