package pattern

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var getThreadTimes = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetThreadTimes")

// threadTime is how long the calling thread has had a processor.
func threadTime() time.Duration {
	const tick = 100 * time.Nanosecond
	var created, exited, kernel, user int64
	ok, _, err := getThreadTimes.Call(uintptr(windows.CurrentThread()),
		uintptr(unsafe.Pointer(&created)), uintptr(unsafe.Pointer(&exited)),
		uintptr(unsafe.Pointer(&kernel)), uintptr(unsafe.Pointer(&user)))
	if ok == 0 {
		panic("the thread's clock cannot be read: " + err.Error())
	}
	return time.Duration(kernel+user) * tick
}
