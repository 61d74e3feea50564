//go:build !(linux || darwin || dragonfly || freebsd || netbsd || openbsd)

package goruntime

import (
	"runtime"
	"time"
)

// Nap lets others run. Package syscall has no sleep to offer here.
func Nap(time.Duration) { runtime.Gosched() }
