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
type fileSender struct {
	socket syscall.RawConn
	gate   Gated // may be nil
	corked bool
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
	return &fileSender{socket: raw, gate: gate}
}

// shrinkBuffers bounds what the kernel holds for a socket that one of its ends does not read. The bytes in flight to a
// client stay unbounded, so a distant consumer is not slowed.
func shrinkBuffers(socket net.Conn) {
	const unsentBytes, receivedBytes = 32 << 10, 64 << 10
	s := newFileSender(socket)
	if s == nil {
		return
	}
	// Only a closed socket refuses, and the next read reports that.
	_ = s.socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentBytes)
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, receivedBytes)
	})
}

// cork sets whether the kernel holds back a packet that is not full. Without that, the few bytes on either
// side of a region would each cost a packet, and wake the client.
func (s *fileSender) cork(on bool) {
	if s == nil || s.corked == on {
		return
	}
	s.corked = on
	value := 0
	if on {
		value = 1
	}
	// Only a closed socket refuses, and the next write reports that.
	_ = s.socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_CORK, value) })
}

// sendFile waits until the socket takes some of size bytes from offset, and returns how many. It fails as
// socketError does, unless the file is at fault. It leaves the file's own position alone, since many
// connections share the file.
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
			n, err = call(int(fd))
			if !errors.Is(err, unix.EINTR) {
				return !errors.Is(err, unix.EAGAIN)
			}
		}
	})
	return max(n, 0), cmp.Or(socketError(waitErr), err)
}
