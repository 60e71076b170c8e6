//go:build unix

package rig

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Freeze suspends the process, and returns once none of its threads runs. Its sockets stay open.
func (n *Node) Freeze() error {
	if err := n.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(n.process.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err == nil && !status.Stopped():
			return fmt.Errorf("node %d exited instead of freezing", n.ID)
		default:
			return err
		}
	}
}

// Thaw resumes a frozen process.
func (n *Node) Thaw() error { return n.signal(syscall.SIGCONT) }

// Interrupt does what Ctrl-C does, and does not wait: see AwaitExit.
func (n *Node) Interrupt() error { return n.signal(syscall.SIGINT) }

func (n *Node) signal(s syscall.Signal) error {
	if err := n.Exited(); err != nil {
		return err
	}
	return n.process.cmd.Process.Signal(s)
}

func terminate(p *os.Process) error { return p.Signal(syscall.SIGTERM) }
