//go:build !linux

package cli

import "io"

// readerLeft cannot tell here, so a closed pipe shows at the next write.
func readerLeft(io.Writer) bool { return false }
