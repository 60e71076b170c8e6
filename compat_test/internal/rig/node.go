package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// logTailLines is enough for a panic with its first stacks, and little enough to read.
const logTailLines = 150

var errStopped = errors.New("is not running")

// A Node is one server process. It keeps its ports and directory from one start to the next.
// Its methods are for one goroutine.
type Node struct {
	ID        int32
	Dir       string   // the data directory
	Addrs     []string // the client address of each broker in the process; none for a controller
	Command   []string
	ReadyLine string // if not empty, all that it prints on stdout, once it can serve

	host    *host    // nil on loopback
	process *process // nil before Start and after Kill or Stop
}

// Usage is what processes take from the machine.
type Usage struct {
	CPU           time.Duration // user and system, since the start
	ResidentBytes int64
}

// Start runs the process, and does not wait until it serves.
func (n *Node) Start() error {
	if n.process != nil {
		return fmt.Errorf("node %d was started already: kill or stop it first", n.ID)
	}
	stdout, err := os.Create(n.Dir + ".stdout")
	if err != nil {
		return err
	}
	defer func() { _ = stdout.Close() }()
	stderr, err := os.OpenFile(n.Dir+".stderr", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = stderr.Close() }()

	line := n.Command
	if n.host != nil {
		line = inNamespace(n.host.namespace, line...)
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	for _, v := range os.Environ() {
		if !strings.HasPrefix(v, "KAFKA_") { // kserve would take these as settings
			cmd.Env = append(cmd.Env, v)
		}
	}
	n.process, err = spawn(cmd)
	return err
}

// Kill ends the process as kill -9 does, frozen or not, and waits until it is gone.
func (n *Node) Kill() {
	if n.process != nil {
		n.process.kill()
		n.process = nil
	}
}

// Stop asks for a clean stop and waits for it. An exit status other than 0 is an *exec.ExitError;
// a JVM always gives one.
func (n *Node) Stop(ctx context.Context) error {
	if err := n.Exited(); err != nil {
		return err
	}
	if err := terminate(n.process.cmd.Process); err != nil {
		return err
	}
	return n.AwaitExit(ctx)
}

// AwaitExit waits for a process that was told to stop, and kills it if ctx ends first. An exit
// status other than 0 is an *exec.ExitError.
func (n *Node) AwaitExit(ctx context.Context) error {
	defer n.Kill()
	select {
	case <-n.process.done:
		return n.process.err
	case <-ctx.Done():
		return fmt.Errorf("node %d did not stop: %w", n.ID, ctx.Err())
	}
}

// Exited returns nil while the process exists, and otherwise says why it does not.
func (n *Node) Exited() error {
	if n.process == nil {
		return fmt.Errorf("node %d %w", n.ID, errStopped)
	}
	select {
	case <-n.process.done:
		return fmt.Errorf("node %d exited by itself: %v", n.ID, n.process.cmd.ProcessState)
	default:
		return nil
	}
}

// Stdout returns what the process has printed since it last started.
func (n *Node) Stdout() (string, error) {
	out, err := os.ReadFile(n.Dir + ".stdout")
	return string(out), err
}

// AwaitReadyLine waits until the process has printed its ReadyLine.
func (n *Node) AwaitReadyLine(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return Await(ctx, func() error {
		if err := n.Exited(); err != nil {
			cancel(err)
		}
		return n.checkReadyLine()
	})
}

func (n *Node) checkReadyLine() error {
	if n.ReadyLine == "" {
		return nil
	}
	out, err := n.Stdout()
	if err == nil && out != n.ReadyLine+"\n" {
		return fmt.Errorf("node %d printed %q, want the line %q", n.ID, out, n.ReadyLine)
	}
	return err
}

// Log returns what the node has logged in all its runs.
func (n *Node) Log() (string, error) {
	log, err := os.ReadFile(n.Dir + ".stderr")
	return string(log), err
}

func (n *Node) logTail() string {
	log, err := n.Log()
	if err != nil {
		return err.Error() + "\n"
	}
	lines := strings.SplitAfter(log, "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "")
}
