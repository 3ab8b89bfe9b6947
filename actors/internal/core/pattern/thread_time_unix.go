//go:build linux || darwin || freebsd

package pattern

import (
	"time"

	"golang.org/x/sys/unix"
)

// threadTime is how long the calling thread has had a processor.
func threadTime() time.Duration {
	var used unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used); err != nil {
		panic("the thread's clock cannot be read: " + err.Error())
	}
	return time.Duration(used.Nano())
}
