package rig

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

func usageOf(pid int) (Usage, error) {
	// The clock of clock_getcpuclockid(3) counts nanoseconds; /proc counts ticks of 10 ms.
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &cpu); err != nil {
		return Usage{}, err
	}
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return Usage{}, err
	}
	var mapped, resident int64
	if _, err := fmt.Sscan(string(statm), &mapped, &resident); err != nil {
		return Usage{}, err
	}
	return Usage{CPU: time.Duration(cpu.Nano()), ResidentBytes: resident * int64(os.Getpagesize())}, nil
}
