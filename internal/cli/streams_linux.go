package cli

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// readerLeft reports whether out is a pipe that nobody reads any more, without writing to it.
func readerLeft(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	polled := []unix.PollFd{{Fd: int32(file.Fd())}}
	_, err := unix.Poll(polled, 0)
	return err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
