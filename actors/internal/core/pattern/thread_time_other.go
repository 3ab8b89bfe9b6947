//go:build !linux && !darwin && !freebsd && !windows

package pattern

import "time"

var started = time.Now()

// threadTime is the ordinary clock on systems where Go offers none for a thread.
func threadTime() time.Duration { return time.Since(started) }
