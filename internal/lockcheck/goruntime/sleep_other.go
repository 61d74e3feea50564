//go:build !(linux || darwin || dragonfly || freebsd || netbsd || openbsd)

package goruntime

import (
	"runtime"
	"time"
)

// RealSleep lets others run. Package syscall has no sleep to offer here.
func RealSleep(time.Duration) { runtime.Gosched() }
