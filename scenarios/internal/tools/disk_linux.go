package tools

import (
	"fmt"
	"syscall"
	"testing"
)

// MountDisk puts a small, empty disk on a folder until the test ends, and returns the folder.
// It skips the test if its user may not mount.
func MountDisk(t *testing.T, folder string, mebibytes int) string {
	t.Helper()
	if err := syscall.Mount("tmpfs", folder, "tmpfs", 0, fmt.Sprintf("size=%dm", mebibytes)); err != nil {
		t.Skipf("this needs the right to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() {
		// A process that another test is forking holds every open file until it executes.
		if err := syscall.Unmount(folder, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	return folder
}
