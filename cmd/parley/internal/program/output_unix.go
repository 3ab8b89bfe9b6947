//go:build unix

package program

import (
	"os"
	"syscall"
)

// maxPipeBytes is far more than a pipe holds.
const maxPipeBytes = 16 << 20

// readWithoutWaiting returns what a pipe holds now, whatever its deadline. It reads once, so a writer that goes on
// cannot keep it busy. A pipe that has a deadline does not block.
func readWithoutWaiting(pipe *os.File) []byte {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return nil
	}
	held := make([]byte, maxPipeBytes)
	count := 0
	// These fail only if the pipe is closed or empty.
	_ = raw.Control(func(descriptor uintptr) { count, _ = syscall.Read(int(descriptor), held) })
	return held[:max(0, count)]
}
