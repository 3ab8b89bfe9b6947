//go:build unix

package program

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives a process a group of its own, so that Ctrl-C lets it finish its turn, and a kill
// reaches its children.
func isolate(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func killGroup(leader *os.Process) {
	// These fail only if nothing is left. The leader may have moved to another group.
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
	_ = leader.Kill()
}
