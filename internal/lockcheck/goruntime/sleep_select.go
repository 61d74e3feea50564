//go:build linux || darwin || dragonfly || freebsd || netbsd || openbsd

package goruntime

import (
	"runtime"
	"syscall"
	"time"
)

// RealSleep lets others run for about d of real time, even in a bubble.
func RealSleep(d time.Duration) {
	runtime.Gosched()
	if d < 50*time.Microsecond {
		return
	}
	tv := syscall.NsecToTimeval(int64(d))
	syscall.Select(0, nil, nil, nil, &tv) //nolint:errcheck // waking early is harmless
}
