package cli

import "os"

// isTerminal also holds for other character devices, where the difference does no harm.
func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
