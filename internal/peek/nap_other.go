//go:build !(linux || darwin || dragonfly || freebsd || netbsd || openbsd)

package peek

import (
	"runtime"
	"time"
)

// nap lets others run. Package syscall has no sleep to offer here.
func nap(time.Duration) { runtime.Gosched() }
