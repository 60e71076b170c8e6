//go:build unix

package limits

import (
	"math"
	"syscall"
)

// descriptorLimit returns the soft limit, which the runtime has raised as far as it may, or 0 if there is none.
func descriptorLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || limit.Cur > math.MaxInt32 {
		return 0
	}
	return int(limit.Cur)
}
