//go:build !linux

package protocol

import (
	"net"
	"syscall"
)

// fileSender exists only on Linux. Elsewhere every region is copied.
type fileSender struct{}

func newFileSender(net.Conn) *fileSender { return nil }

func (*fileSender) cork(bool) {}

func (*fileSender) sendFile(syscall.Conn, int64, int) (int, error) { return 0, errNoSendfile }

// shrinkBuffers does nothing, since only Linux charges a process for its sockets' buffers.
func shrinkBuffers(net.Conn) {}
