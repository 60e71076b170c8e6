package rig

import (
	"context"
	"fmt"
	"net"
	"runtime"

	"golang.org/x/sys/unix"
)

// dialFrom connects to an IP address from inside a network namespace. A socket stays in the
// namespace that it was made in, so the thread enters it only for the dial.
func dialFrom(ctx context.Context, namespace, network, addr string) (net.Conn, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening this thread's network namespace: %w", err)
	}
	defer func() { _ = unix.Close(home) }()
	away, err := unix.Open("/var/run/netns/"+namespace, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		err = unix.Setns(away, unix.CLONE_NEWNET)
		_ = unix.Close(away)
	}
	if err != nil {
		return nil, fmt.Errorf("entering the network namespace %s: %w", namespace, err)
	}
	defer func() {
		if err := unix.Setns(home, unix.CLONE_NEWNET); err != nil {
			panic(fmt.Errorf("a thread is stuck in the network namespace %s: %w", namespace, err))
		}
	}()
	return new(net.Dialer).DialContext(ctx, network, addr)
}
