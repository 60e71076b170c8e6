package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// fileSender moves bytes from the page cache to a TCP socket without copying them.
//
// Its methods wait until the socket takes some bytes, and return how many. They fail as
// socketError does, unless the file is at fault.
type fileSender struct {
	socket syscall.RawConn
	gate   Gated // may be nil
}

// newFileSender returns nil unless socket is plain TCP.
func newFileSender(socket net.Conn) *fileSender {
	gate, gated := socket.(Gated)
	if gated {
		socket = gate.Socket()
	}
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	return &fileSender{raw, gate}
}

// writeMore writes from p, and has the kernel hold the bytes back to share a packet with the next.
func (s *fileSender) writeMore(p []byte) (int, error) {
	n, err := s.whenWritable(func(socket int) (int, error) {
		return unix.SendmsgN(socket, p, nil, nil, unix.MSG_MORE|unix.MSG_NOSIGNAL)
	})
	if errors.Is(err, errNotReading) {
		return n, err
	}
	return n, socketError(err)
}

// sendFile sends up to size bytes from offset. It leaves the file's own position alone, since
// many connections share the file.
func (s *fileSender) sendFile(file syscall.Conn, offset int64, size int) (int, error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return 0, fmt.Errorf("cannot send the records of a Fetch response: %w", err)
	}
	n, err := s.whenWritable(func(socket int) (n int, err error) {
		closed := raw.Control(func(fd uintptr) { n, err = unix.Sendfile(socket, int(fd), &offset, size) })
		return n, cmp.Or(closed, err)
	})
	switch {
	case n > 0:
		return n, nil
	case errors.Is(err, errNotReading):
		return 0, err
	case errors.Is(err, errPeerGone), errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET):
		return 0, errPeerGone
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOSYS), errors.Is(err, unix.EOPNOTSUPP):
		return 0, errNoSendfile
	default:
		return 0, fmt.Errorf("cannot send the records of a Fetch response: %w", cmp.Or(err, io.ErrUnexpectedEOF))
	}
}

// whenWritable repeats a system call until the socket has room for it.
func (s *fileSender) whenWritable(call func(socket int) (int, error)) (n int, err error) {
	if s.gate != nil {
		if err := s.gate.AwaitWrite(); err != nil {
			return 0, socketError(err)
		}
	}
	waitErr := s.socket.Write(func(fd uintptr) (done bool) {
		for {
			if n, err = call(int(fd)); !errors.Is(err, unix.EINTR) {
				return !errors.Is(err, unix.EAGAIN)
			}
		}
	})
	return max(n, 0), cmp.Or(socketError(waitErr), err)
}
