package cli

import "os"

// isTerminal also holds for other character devices, where the difference does no harm.
// The file may be nil.
func isTerminal(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
